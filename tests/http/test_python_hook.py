"""The Python package in deploy/python, in processes of its own."""

import ast
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import zipfile

import pytest
from support.certificates import make_certificate
from support.daemon import ROOT, TIMEOUT_S, create_token, run_command
from support.messages import has_terms
from support.proxy import FaultProxy, drop_response, make_fixed_response, reserve_closed_port, stall_request
from support.samples import make_small_trace

PACKAGE = ROOT / "deploy/python"
TORCH_PYTHON = os.environ.get("TRACEDECK_TEST_TORCH_PYTHON")
needs_torch = pytest.mark.skipif(not TORCH_PYTHON, reason="TRACEDECK_TEST_TORCH_PYTHON is not set")
ENVIRONMENT = {"PATH": os.environ["PATH"], "PYTHONPATH": str(PACKAGE), "PYTHONDONTWRITEBYTECODE": "1"}

PRELUDE = """
import os, shutil, sys, tracedeck
URL, RUN = sys.argv[1:]

class Profiler:
    def __init__(self, rank=0):
        self.source = os.path.join(os.path.dirname(__file__), f"source{rank}.json")

    def export_chrome_trace(self, path):
        shutil.copy(self.source, path)
"""


@pytest.fixture
def proxy(daemon):
    with FaultProxy(daemon) as started:
        yield started


@pytest.fixture
def job(tmp_path, run):
    """Runs a script with a stub profiler, and asserts that it succeeds."""
    for rank in range(3):
        (tmp_path / f"source{rank}.json").write_bytes(make_small_trace(rank))

    def run_job(url, script, **environment):
        (tmp_path / "train.py").write_text(PRELUDE + textwrap.dedent(script))
        command = [sys.executable, "-S", tmp_path / "train.py", url, run]
        environment = ENVIRONMENT | {"TMPDIR": str(tmp_path)} | environment
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=TIMEOUT_S
        )
        assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
        return result

    return run_job


def read_remaining_files(directory):
    return [path.read_bytes() for path in sorted(directory.glob("tracedeck-traces*/*/*"))]


def get_ranks(daemon, run):
    return [trace["rank"] for trace in daemon.wait_for_traces(run)]


def test_traces_are_uploaded_before_exit_and_removed(daemon, proxy, job, run, tmp_path):
    proxy.faults += [drop_response]
    script = """
        import random
        state = random.getstate()
        hook = tracedeck.upload(URL + "/", RUN, project="p", labels={"batch size": 64}, note="a&b")
        hook(Profiler(0))
        assert tracedeck.flush(None) and random.getstate() == state
        hook(Profiler(1))
    """
    assert job(proxy.url, script).stderr == f"tracedeck: {proxy.url}/#/runs/{run}\n"
    assert get_ranks(daemon, run) == [0, 1]
    details = daemon.get(f"/runs/{run}")
    assert (details["project"], details["labels"], details["note"]) == ("p", {"batch size": "64"}, "a&b")
    assert all(len(request.body) < len(make_small_trace()) / 2 for request in proxy.list_uploads())
    assert not (tmp_path / "tracedeck-traces").exists()


def test_logged_push_command_works_after_an_outage(daemon, job, run, tmp_path):
    script = """
        tracedeck.upload(URL, RUN, retries=0, labels={"who": "it's me"})(Profiler(2))
        assert not tracedeck.flush(None)
    """
    with reserve_closed_port() as url:
        message = job(url, script).stderr
    assert read_remaining_files(tmp_path) == [make_small_trace(2)]
    assert f" {next(tmp_path.glob('tracedeck-traces/*/*'))} " in message
    arguments = shlex.split(message.partition("To upload it later: tracedeck")[2].replace(url, daemon.url))
    assert run_command(*arguments).returncode == 0
    assert get_ranks(daemon, run) == [2]
    assert daemon.get(f"/runs/{run}")["labels"] == {"who": "it's me"}


def test_stalled_server_blocks_neither_the_loop_nor_the_exit(proxy, job, tmp_path):
    proxy.faults.append(stall_request)
    script = """
        hook = tracedeck.upload(URL, RUN, timeout_s=1000, exit_timeout_s=0.05)
        hook(Profiler(0))
        hook(Profiler(1))
    """
    assert job(proxy.url, script).stderr.count("exit_timeout_s") == 2
    assert read_remaining_files(tmp_path) == [make_small_trace(0), make_small_trace(1)]


@pytest.mark.parametrize(
    "fault",
    [
        make_fixed_response(200, b"<html>Sign in"),
        make_fixed_response(202, b'{"traces": "accepted"}'),
        make_fixed_response(202, b'{"traces": [{"id": 1}], "skipped": [{"name": "rank0"}]}'),
        make_fixed_response(409, b'{"error": {"message": "the run is a baseline"}}'),
        make_fixed_response(507, b'{"error": {"message": "the disk is full"}}'),
        make_fixed_response(307, headers={"Location": "/elsewhere"}),
        make_fixed_response(400, b'{"error": {"message": "bad s3cret"}}'),
        make_fixed_response(503, headers={"Retry-After": "Fri, 31 Dec 2999 23:59:59 GMT"}),
    ],
)
def test_only_a_confirmed_file_is_removed(proxy, job, tmp_path, fault):
    proxy.faults.append(fault)
    message = job(proxy.url, "tracedeck.upload(URL, RUN)(Profiler())", TRACEDECK_TOKEN="s3cret").stderr
    assert has_terms(message, "responded") and "s3cret" not in message
    assert (len(proxy.requests), read_remaining_files(tmp_path)) == (1, [make_small_trace()])


def test_trace_is_uploaded_despite_a_rejected_label(daemon, job, run, tmp_path):
    message = job(daemon.url, "tracedeck.upload(URL, RUN, labels={'config': 'x' * 501})(Profiler(1))").stderr
    assert has_terms(message, "project, labels, note") and has_terms(message, "label, config")
    assert (get_ranks(daemon, run), read_remaining_files(tmp_path)) == ([1], [])


def test_callback_never_raises(daemon, job, run, tmp_path):
    script = """
        tracedeck.upload(URL, RUN)(Profiler(99))
        tracedeck.upload(None, RUN)(Profiler(0))
        tracedeck.upload(URL.replace("//", "//me:s3cret@"), RUN)(Profiler(0))
        tracedeck.upload(URL, RUN, token="s3cret\\nx")(Profiler(0))
        tracedeck.upload(URL, RUN, ranks=[1])(Profiler(0))
        tracedeck.upload(URL, RUN, folder=__file__, keep=True)(Profiler(1))
    """
    message = job(daemon.url, script).stderr
    assert has_terms(message, "save") and has_terms(message, "writable") and "s3cret" not in message
    assert sorted(read_remaining_files(tmp_path)) == [make_small_trace(0)] * 3 + [make_small_trace(1)]
    assert get_ranks(daemon, run) == [1]


def test_tls_and_rejection_during_a_large_upload(start_daemon, job, tmp_path):
    certificate, key = make_certificate(tmp_path)
    token = create_token(tmp_path / "data", "write")
    daemon = start_daemon("--auth", "--tls-cert", certificate, "--tls-key", key)
    (tmp_path / "source9.json").write_bytes(random.Random(1).randbytes(8 << 20))
    script = f"""
        tracedeck.upload(URL, RUN, retries=0)(Profiler(0))
        tracedeck.upload(URL, RUN, retries=0, ca_file="{certificate}", token="wrong")(Profiler(9))
        tracedeck.upload(URL, RUN, retries=0, ca_file="{certificate}")(Profiler(1))
    """
    untrusted, rejected, sent = job(daemon.url, script, TRACEDECK_TOKEN=token).stderr.splitlines()
    assert (
        "certificate" in untrusted
        and "responded 401" in rejected
        and sent.startswith(f"tracedeck: {daemon.url}/#")
    )


def test_forked_child_sends_its_own_traces_and_not_its_parents(daemon, job, run, tmp_path):
    script = """
        import multiprocessing, socket
        silent = socket.create_server(("127.0.0.1", 0))
        tracedeck.upload(f"http://127.0.0.1:{silent.getsockname()[1]}", RUN, exit_timeout_s=0)(Profiler(0))
        connection = silent.accept()
        hook = tracedeck.upload(URL, RUN)

        child = multiprocessing.get_context("fork").Process(target=hook, args=(Profiler(1),))
        child.start()
        child.join()
        if os.fork() == 0:
            hook(Profiler(2))
            sys.exit()
        os.wait()
    """
    assert job(daemon.url, script).stderr.count("was not uploaded") == 1
    assert get_ranks(daemon, run) == [1, 2]
    assert read_remaining_files(tmp_path) == [make_small_trace(0)]


def test_waiting_traces_are_private(job, tmp_path):
    script = """
        class RenamingProfiler(Profiler):
            def export_chrome_trace(self, path):
                assert os.stat(os.path.dirname(path)).st_mode & 0o077 == 0
                super().export_chrome_trace(path + ".tmp")
                os.chmod(path + ".tmp", 0o666)
                os.rename(path + ".tmp", path)

        os.umask(0)
        tracedeck.upload(URL, RUN)(RenamingProfiler())
    """
    job("", script)
    (path,) = tmp_path.glob("tracedeck-traces/*/*")
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_running_job_follows_a_rename_and_a_new_callback_does_not(daemon, job, run):
    script = """
        import urllib.request
        def rename_run(name, new_name):
            body, headers = ('{"name": "%s"}' % new_name).encode(), {"Content-Type": "application/json"}
            url = URL + "/api/v1/runs/" + name
            urllib.request.urlopen(urllib.request.Request(url, body, headers, method="PATCH"))

        hook = tracedeck.upload(URL, RUN)
        hook(Profiler(0))
        assert tracedeck.flush(None)
        rename_run(RUN, RUN + "-saved")
        hook(Profiler(1))
        tracedeck.upload(URL, RUN)(Profiler(2))
    """
    job(daemon.url, script)
    assert (get_ranks(daemon, f"{run}-saved"), get_ranks(daemon, run)) == ([0, 1], [2])


# Starts ranks 1 and 2 through a shell wrapper each, with the rank in the variable RANK_VARIABLE.
LAUNCHER = """
    import subprocess
    if "IS_WORKER" in os.environ:
        tracedeck.upload(folder=RUN)(Profiler())
        sys.exit()
    for rank in "12":
        environment = os.environ | {"IS_WORKER": "1", os.environ["RANK_VARIABLE"]: rank}
        command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-S", *sys.argv]
        subprocess.run(command, env=environment, check=True)
"""
SLURM_STEP = {"SLURM_JOB_ID": "77", "SLURM_JOB_NAME": "big/model", "SLURM_STEP_NUM_TASKS": "4"} | {
    "SLURM_STEP_ID": "0",
    "SLURM_PROCID": "0",
}
TORCH_JOB = {"WORLD_SIZE": "4", "MASTER_ADDR": "localhost", "MASTER_PORT": "29500"}
TORCHRUN_JOB = TORCH_JOB | {"GROUP_WORLD_SIZE": "1", "TORCHELASTIC_RUN_ID": "fixed"}


@pytest.mark.parametrize(
    ("rank_variable", "environment", "second_launch", "prefix"),
    [
        ("SLURM_PROCID", SLURM_STEP, {"SLURM_STEP_ID": "1"}, "big_model-77-"),
        ("SLURM_PROCID", SLURM_STEP, {"SLURM_RESTART_COUNT": "1"}, "big_model-77-"),
        ("RANK", TORCH_JOB, {}, "train-"),
        ("RANK", TORCH_JOB | SLURM_STEP | {"MASTER_ADDR": "node1", "LOCAL_SIZE": "4"}, {}, "big_model-77-"),
        (
            "RANK",
            TORCHRUN_JOB | {"TORCHELASTIC_ERROR_FILE": "/logs/fixed_a/attempt_0/1/error.json"},
            {"TORCHELASTIC_ERROR_FILE": "/logs/fixed_b/attempt_0/1/error.json"},
            "train-",
        ),
        (
            "OMPI_COMM_WORLD_RANK",
            SLURM_STEP | {"OMPI_COMM_WORLD_SIZE": "4", "PMIX_NAMESPACE": "prterun-node1-10@1"},
            {"PMIX_NAMESPACE": "prterun-node1-11@1"},
            "big_model-77-",
        ),
        ("RANK", TORCH_JOB | {"MASTER_ADDR": "node1", "USER": "ann"}, {"USER": "bob"}, "train-"),
    ],
)
def test_each_launch_has_one_name_of_its_own(
    job, run, tmp_path, rank_variable, environment, second_launch, prefix
):
    for changes in ({}, second_launch):
        job("", LAUNCHER, RANK_VARIABLE=rank_variable, **environment | changes)
    run_directories = list((tmp_path / run).iterdir())
    assert len(run_directories) == 2
    for directory in run_directories:
        assert directory.name.startswith(prefix)
        assert sorted(path.name.split(".")[0] for path in directory.iterdir()) == ["rank1", "rank2"]


def test_single_processes_in_one_slurm_job_have_different_names(job):
    environment = {"SLURM_JOB_ID": "77", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}
    script = "print(tracedeck.upload().run)"
    assert job("", script, **environment).stdout != job("", script, **environment).stdout
    assert job("", script, TRACEDECK_RUN="mine", **environment).stdout == "mine\n"


def test_wheel_is_typed_and_has_the_daemons_version(tmp_path):
    source = shutil.copytree(PACKAGE, tmp_path / "source")
    build = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
    subprocess.run([sys.executable, "-c", build, tmp_path], cwd=source, check=True, capture_output=True)
    wheel = tmp_path / f"tracedeck-{run_command('--version').stdout.split()[1]}-py3-none-any.whl"
    modules = sorted(PACKAGE.glob("tracedeck/*.py"))
    with zipfile.ZipFile(wheel) as contents:
        assert {"tracedeck/py.typed", *(f"tracedeck/{path.name}" for path in modules)} <= set(
            contents.namelist()
        )
    for path in modules:
        ast.parse(path.read_text(), feature_version=(3, 9))


TRAINING = """
import os, sys, torch, torch.distributed as dist, tracedeck

# Rank 0 reads the run name before the process group exists, and rank 1 afterwards.
early_hook = tracedeck.upload(sys.argv[1]) if (os.environ["RANK"], sys.argv[2]) == ("0", "agent") else None
dist.init_process_group("gloo")
model = torch.nn.Linear(8, 8)
if sys.argv[2] == "process_group":
    del os.environ["TORCHELASTIC_USE_AGENT_STORE"]
hook = early_hook or tracedeck.upload(sys.argv[1])

schedule = torch.profiler.schedule(wait=0, warmup=1, active=2, repeat=2)
with torch.profiler.profile(schedule=schedule, on_trace_ready=hook) as profiler:
    for _ in range(6):
        model(torch.ones(4, 8)).sum().backward()
        dist.all_reduce(model.weight.grad)
        profiler.step()
dist.destroy_process_group()
"""


@needs_torch
@pytest.mark.parametrize("store", ["agent", "process_group"])
def test_two_gloo_ranks_under_torchrun(start_daemon, tmp_path, store):
    daemon = start_daemon()
    (tmp_path / "train.py").write_text(TRAINING)
    launch = [
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    result = subprocess.run(
        [TORCH_PYTHON, "-m", "torch.distributed.run", *launch, "train.py", daemon.url, store],
        cwd=tmp_path,
        env=ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo", "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=3 * TIMEOUT_S,
    )
    assert result.returncode == 0, result.stderr

    (name,) = (run["name"] for run in daemon.get_rows("/runs"))
    assert re.fullmatch(r"train-\d{8}-\d{6}-\w{6}", name)
    assert result.stderr.count(f"{daemon.url}/#/runs/{name}\n") == 1
    traces = daemon.wait_for_traces(name)
    assert sorted(trace["rank"] for trace in traces) == [0, 0, 1, 1]
    assert {(trace["status"], trace["steps"], trace["world_size"]) for trace in traces} == {("ready", 2, 2)}
    assert len({trace["capture"] for trace in traces}) == 2
    assert not (tmp_path / "tracedeck-traces").exists()
