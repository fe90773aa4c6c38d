"""Each source of credentials, on mocks. A real S3 server then judges what they gave."""

import json
import shlex
import time
from datetime import UTC, datetime, timedelta

import pytest

from servers.gateway import Reply, json_reply, unless_on_time
from servers.seaweedfs import ACCESS_KEY, SECRET_KEY
from support.signatures import is_signed_by

ROLE = "arn:aws:iam::123456789012:role/lake"


def expiry(seconds=3600):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def granted(seconds=3600, **more):
    keys = {"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY}
    return {**keys, "Expiration": expiry(seconds), **more}


@pytest.fixture
def site(new_site):
    """Has a table, and no credentials of its own."""
    site = new_site("sql", on_s3=True)
    site.full_name = site / site.new_table([1])
    del site.properties["s3.access-key-id"], site.properties["s3.secret-access-key"]
    site.configure({})
    return site


@pytest.fixture
def count(icetow, site):
    return lambda code=0, **variables: icetow("count", site.full_name, code=code, env=variables)


@pytest.fixture
def aws_file(icetow):
    (icetow.home / ".aws").mkdir()
    return lambda name, text: (icetow.home / ".aws" / name).write_text(text)


@pytest.fixture
def sts(new_gateway):
    def answer(request):
        action = request.form["Action"]
        fields = "".join(f"<{key}>{value}</{key}>" for key, value in granted().items())
        result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
        return Reply(200, f"<{action}Response>{result}</{action}Response>".encode())

    mock = new_gateway()
    mock.answer = answer
    return mock


def test_without_any_the_error_says_what_to_set(count):
    assert "AWS_ACCESS_KEY_ID" in count(code=1).err


def test_variables_beat_the_default_profile(count, aws_file):
    aws_file("credentials", "[default]\naws_access_key_id = old\naws_secret_access_key = hunter2")
    error = count(code=1).err
    assert "the AWS profile default" in error and "hunter2" not in error
    count(AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET_KEY)


def test_a_catalogs_own_profile_beats_variables(count, site, aws_file):
    name = "a-profile-with-a-name-as-long-as-single-sign-on-tools-make-them"
    aws_file(
        "config",
        f"[profile {name}]\r\n# note\r\naws_access_key_id={ACCESS_KEY}\r\ns3 =\r\n"
        f"  aws_access_key_id = nested\r\naws_secret_access_key = {SECRET_KEY}\r\n",
    )
    site.configure({"s3.profile-name": name})
    count(AWS_ACCESS_KEY_ID="other", AWS_SECRET_ACCESS_KEY="other")


def test_a_profile_that_cannot_serve_is_named(count, aws_file):
    aws_file(
        "config", f"[profile sso]\nsso_session=x\n[profile a]\nrole_arn={ROLE}\nsource_profile=a"
    )
    assert "absent" in count(code=1, AWS_PROFILE="absent").err
    assert "export-credentials" in count(code=1, AWS_PROFILE="sso").err
    assert "circle" in count(code=2, AWS_PROFILE="a").err


def test_a_credential_process_is_run(count, aws_file):
    output = shlex.quote(json.dumps(granted(Version=1)))
    aws_file("config", f"[default]\ncredential_process = echo {output}")
    count()
    aws_file("config", "[default]\ncredential_process = echo hunter2")
    error = count(code=1).err
    assert "credential_process" in error and "hunter2" not in error


def test_a_profile_assumes_its_role_with_a_signed_request(count, aws_file, sts):
    token = "t" * 3000
    aws_file("config", f"[default]\nrole_arn={ROLE}\nsource_profile=base\nexternal_id=a b&c")
    aws_file(
        "credentials",
        f"[base]\naws_access_key_id=base\naws_secret_access_key=s\naws_session_token={token}",
    )
    count(AWS_ENDPOINT_URL_STS=sts.url)
    (request,) = sts.requests
    assert (request.form["RoleArn"], request.form["ExternalId"]) == (ROLE, "a b&c")
    assert is_signed_by(request, "s", "sts") and request.headers["X-Amz-Security-Token"] == token


@pytest.mark.parametrize("code", ["Throttling", "IDPCommunicationError", "SignatureDoesNotMatch"])
def test_sts_is_asked_again_when_busy_or_at_another_time(count, site, sts, code):
    refusal = Reply(400, f"<R><Error><Code>{code}</Code></Error></R>".encode())
    grant = sts.answer
    if code == "SignatureDoesNotMatch":
        sts.answer = lambda request: unless_on_time(request, 3600, refusal) or grant(request)
    else:
        sts.answer = lambda request: refusal if len(sts.requests) == 1 else grant(request)
    site.configure({"client.assume-role.arn": ROLE, "sts.endpoint": sts.url})
    count(AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="secret")
    assert len(sts.requests) == 2


def test_a_catalog_assumes_its_own_role(count, site, sts):
    site.configure({"client.assume-role.arn": ROLE, "sts.endpoint": sts.url})
    count(AWS_ACCESS_KEY_ID="base", AWS_SECRET_ACCESS_KEY="s")
    assert [request.form["RoleArn"] for request in sts.requests] == [ROLE]


def test_a_web_identity_is_exchanged_and_never_shown(count, sts, tmp_path):
    (tmp_path / "token").write_text("hunter2\n")
    variables = {
        "AWS_ROLE_ARN": ROLE,
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token"),
        "AWS_ENDPOINT_URL_STS": sts.url,
    }
    count(**variables)
    assert sts.requests[0].form["WebIdentityToken"] == "hunter2"

    refusal = "<Error><Code>ExpiredToken</Code><Message>hunter2 is old</Message></Error>"
    sts.answer = lambda request: Reply(400, f"<ErrorResponse>{refusal}</ErrorResponse>".encode())
    error = count(code=1, **variables).err
    assert ROLE in error and "ExpiredToken" in error and "hunter2" not in error


def test_an_instance_role_is_read_with_a_session(count, new_gateway):
    def answer(request):
        if request.method == "PUT":
            return Reply(200, b"session")
        if request.headers["X-aws-ec2-metadata-token"] != "session":
            return Reply(401)
        return json_reply(granted()) if request.path.endswith("/lake") else Reply(200, b"lake\n")

    mock = new_gateway()
    mock.answer = answer
    count(code=1, AWS_EC2_METADATA_SERVICE_ENDPOINT=mock.url)
    assert mock.requests == []
    count(AWS_EC2_METADATA_SERVICE_ENDPOINT=mock.url, AWS_EC2_METADATA_DISABLED="false")


def test_a_container_role_is_renewed_during_a_long_run(count, site, s3_server, new_gateway):
    agent, slow_store = new_gateway(), new_gateway(s3_server.endpoint)
    agent.answer = lambda request: json_reply(granted(seconds=2))
    slow_store.answer = lambda request: time.sleep(1.2 if len(slow_store.requests) == 1 else 0)
    site.configure({"s3.endpoint": slow_store.url})
    count(
        AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{agent.url}/role",
        AWS_CONTAINER_AUTHORIZATION_TOKEN="pod",
    )
    assert len(agent.requests) >= 2
    assert {request.headers["Authorization"] for request in agent.requests} == {"pod"}


def test_an_expired_token_is_named_and_not_shown(count, site, new_gateway):
    store = new_gateway()
    body = b"<Error><Code>ExpiredToken</Code><Message>hunter2 has expired.</Message></Error>"
    store.answer = lambda request: Reply(400, body)
    site.configure({"s3.endpoint": store.url})
    keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "s", "AWS_SESSION_TOKEN": "hunter2"}
    error = count(code=1, **keys).err
    assert "ExpiredToken" in error and "AWS_ACCESS_KEY_ID" in error and "hunter2" not in error
