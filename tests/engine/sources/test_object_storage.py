import os
import urllib.request

import pytest
from moto.server import ThreadedMotoServer

from evaltrail.engine import Refused, SourceSpec, Workspace

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    put(f"{url}/evals")
    yield url
    server.stop()


@pytest.fixture
def workspace(tmp_path, monkeypatch, endpoint):
    """Its keys are in .env, and nothing of the developer's own AWS setup is in reach."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    (tmp_path / ".env").write_text(f"AWS_ENDPOINT_URL={endpoint}\nAWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=dummy\n")
    with Workspace(tmp_path, search=False) as workspace:
        yield workspace


def put(url, body=b""):
    headers = {
        "Content-Type": "text/plain",
        "Authorization": "AWS4-HMAC-SHA256 Credential=id/1/us-east-1/s3/aws4_request",
    }
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(urllib.request.Request(url, body, headers, method="PUT")).close()


def test_a_file_in_object_storage_is_imported_and_synced(workspace, endpoint):
    put(f"{endpoint}/evals/in/rows.csv", b"id,q\n1,a\n2,b\n")
    assert workspace.cases.import_file("copied", "s3://evals/in/rows.csv").added == 2
    workspace.suites.create("s")
    workspace.sources.add("s", SourceSpec(name="rows", path="s3://evals/in/rows.csv", key="id"))
    put(f"{endpoint}/evals/in/rows.csv", b"id,q\n1,a\n2,c\n")
    assert workspace.sources.sync("s").edited == 1
    assert workspace.cases.get("s", "2").values["q"] == "c"


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("s3://evals/gone.csv", "There is no file s3://evals/gone.csv"),
        ("s3://gone/rows.csv", "There is no file s3://gone/rows.csv"),
        ("nosuch://evals/rows.csv", "not known: nosuch"),
        ("s3://id:s3cret@evals/rows.csv", "holds a password"),
        ("s3://evals/rows.csv?X-Amz-Signature=s3cret", "or a signature"),
    ],
)
def test_a_url_that_cannot_be_read_is_refused(workspace, url, said):
    with pytest.raises(Refused, match=said) as refusal:
        workspace.cases.import_file("s", url)
    assert refusal.value.field == "path" and "s3cret" not in str(refusal.value)
