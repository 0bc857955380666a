"""Downloads files from object storage through fsspec."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from evaltrail.domain.errors import Refused
from evaltrail.engine.project.extras import requiring_extra

# s3fs reads only the process's environment, so values from .env must be passed to it as options.
_S3_VARIABLES = {"key": "AWS_ACCESS_KEY_ID", "secret": "AWS_SECRET_ACCESS_KEY", "token": "AWS_SESSION_TOKEN"}


def is_url(path: str) -> bool:
    return "://" in path


def check_url(path: str) -> None:
    if is_url(path) and re.search(r"://[^/@]*:[^@]*@|[?&][\w-]*(sig|token|key|credential|password)\w*=", path, re.I):
        hint = "Give a plain URL such as s3://bucket/cases.csv, and put the keys in the environment or in .env."
        raise Refused("The URL holds a password or a signature, which would stay in the log.", hint, field="path")


@contextmanager
def download(url: str, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield a temporary local copy of a file, since several formats can't be read as a stream."""
    protocol = url.partition("://")[0]
    with requiring_extra("s3", "Reading from object storage"):
        import fsspec

        if protocol == "s3":
            import s3fs  # noqa: F401
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / f"copy{PurePosixPath(url).suffix[:20]}"
        try:
            options = _s3_options(environ) if protocol == "s3" else {}
            storage, path = fsspec.url_to_fs(url, skip_instance_cache=True, **options)
            storage.get_file(path, str(copy))
        except FileNotFoundError:
            raise Refused(f"There is no file {url}.", "Check its bucket and its name.", field="path") from None
        except Exception as error:  # each storage's library has errors of its own
            reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            keys = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL for a store that isn't AWS."
            raise Refused(f"{url} can't be read: {reason}.", keys if protocol == "s3" else None, field="path") from None
        yield copy


def _s3_options(environ: Mapping[str, str]) -> dict[str, object]:
    options: dict[str, object] = {option: environ.get(name) or None for option, name in _S3_VARIABLES.items()}
    return options | {
        "endpoint_url": environ.get("AWS_ENDPOINT_URL_S3") or environ.get("AWS_ENDPOINT_URL") or None,
        "profile": None if options["key"] else environ.get("AWS_PROFILE") or None,
        "client_kwargs": {"region_name": environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or None},
    }
