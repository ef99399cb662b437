"""deploy/quickstart.sh with the built executable. Its installation and build steps are stubs."""

import os
import shutil
import subprocess

import pytest
from support.daemon import API, EXECUTABLE, ROOT

SUDO_UID, OTHER_UID = 61001, 61002


def get_status(url, uid):
    command = ["curl", "--silent", "--noproxy", "*", "--output", os.devnull, "--write-out", "%{http_code}"]
    return int(subprocess.run([*command, url], user=uid, capture_output=True, check=True).stdout)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
@pytest.mark.parametrize(("flags", "expected_other_status"), [([], 403), (["--trusted-network"], 200)])
def test_user_who_invoked_sudo_can_connect(tmp_path, flags, expected_other_status):
    for directory in ("bin", "build", "deploy"):
        (tmp_path / directory).mkdir()
    for stub in ("bin/cmake", "deploy/install-packages.sh"):
        (tmp_path / stub).symlink_to(shutil.which("true"))
    (tmp_path / "build/tracedeck").symlink_to(EXECUTABLE)
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    script = shutil.copy(ROOT / "deploy/quickstart.sh", tmp_path / "deploy")
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "SUDO_UID": str(SUDO_UID)}
    command = [script, "--listen", "127.0.0.1:0", *flags]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stdout if "http://" in line).split()[-1]
            url = f"{address}{API}/runs/simulated-demo"
            assert (get_status(url, SUDO_UID), get_status(url, OTHER_UID)) == (200, expected_other_status)
        finally:
            process.terminate()
