"""`uv tool install`, from a wheel and from a git URL, and then the demo far from the checkout."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx2
import pytest
from uv import find_uv_bin

from tests.support.installation import ROOT, Installation

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="They build environments; set CI=1 to run them."
)


@pytest.fixture
def folder():
    """Not under pytest's own folder, which no other user may enter."""
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(find_uv_bin(), name)
        shutil.copy(ROOT / "requirements.txt", name)
        subprocess.run([find_uv_bin(), "build", "--quiet", "--out-dir", name], check=True, cwd=ROOT)
        yield Path(name)


def install_and_run_the_demo(folder, source, as_user=()):
    environment = {"UV_TOOL_DIR": f"{folder}/tools", "UV_TOOL_BIN_DIR": f"{folder}/bin"}
    python = (ROOT / ".python-version").read_text().strip()
    words = f"tool install --quiet --python {python} --constraints requirements.txt"
    install = [*as_user, folder / "uv", *words.split(), source]
    subprocess.run(install, env=os.environ | environment, cwd=folder, check=True)

    with Installation(folder, [*as_user, folder / "bin/interlock"]) as installed:
        assert "Refund $482.60" in installed.serve("demo")
        sample = {"INTERLOCK_HOME": str(installed.home.sample("northwind").path)}
        (ticket,) = installed.json("show", 4187, **sample)
        decision = ["decide", ticket["proposals"][0]["id"], "approve", "--as", "approver", "--wait"]
        (ticket,) = installed.json(*decision, **sample)
        assert [(one["amount"], one["status"]) for one in ticket["refunds"]] == [("482.60", "done")]
        files = re.findall(r'(?:href|src)="([^"]+)"', httpx2.get(f"{installed.url}/login/").text)
        assert {httpx2.get(installed.url + path).status_code for path in files} == {200}


def test_from_a_wheel(folder):
    install_and_run_the_demo(folder, next(folder.glob("*.whl")))


def test_from_a_git_url_as_a_user_who_is_not_root(folder):
    shutil.unpack_archive(next(folder.glob("*.tar.gz")), folder / "source", filter="data")
    (source,) = (folder / "source").iterdir()
    for words in ("init -q", "add .", "-c user.name=Test -c user.email=t@x.example commit -qm All"):
        subprocess.run(["git", *words.split()], cwd=source, check=True)
    as_user = []
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", "nobody", folder], check=True)
        become = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
        as_user = [*become.split(), "env", f"HOME={folder}", f"UV_CACHE_DIR={folder}/uv-cache"]

    install_and_run_the_demo(folder, f"git+file://{source}", as_user)
