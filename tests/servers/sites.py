import pytest

from support.sites import Site


@pytest.fixture
def new_site(tmp_path, icetow, request):
    """Makes catalogs on the servers: new_site("glue"), or new_site("sql", on_s3=True)."""

    def make(kind, on_s3=False):
        return Site(tmp_path, icetow, kind, request.getfixturevalue, on_s3)

    return make
