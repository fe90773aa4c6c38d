"""Checking AWS signatures with botocore, for mocks that would accept any."""

import hashlib
import re
from typing import Any


def is_signed_by(request: Any, secret: str, service: str) -> bool:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    pattern = r"Credential=(.+?)/\d+/(.+?)/.*SignedHeaders=(.+), Signature=(\w+)"
    match = re.search(pattern, request.headers.get("Authorization", ""))
    if not match or request.headers["X-Amz-Content-Sha256"] != (
        hashlib.sha256(request.body).hexdigest()
    ):
        return False
    key, region, names, signature = match.groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    url = f"http://{request.headers['Host']}{request.target}"
    copy = AWSRequest(request.method, url, headers, request.body)
    copy.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(key, secret), service, region)
    text = signer.string_to_sign(copy, signer.canonical_request(copy))
    return bool(signer.signature(text, copy) == signature)
