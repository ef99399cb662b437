"""The process's uploads. One thread sends them in order, and exits when the queue is empty."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing.util
import os
import random
import socket
import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

from ._log import log_message
from ._server import Server, UploadError, UrlRejectedError

DEFAULT_DIRECTORY_NAME = "tracedeck-traces"
FIRST_BACKOFF_S = 0.5
MAX_BACKOFF_S = 30
MAX_RETRY_AFTER_S = 3600


@dataclass
class RenamePolicy:
    """Shared by the uploads of one callback. A name that the user chose may be the former name of an
    earlier launch's run, so they follow a rename only after one of them has succeeded."""

    follows_rename: bool = False


@dataclass(frozen=True)
class Upload:
    path: Path
    run: str
    server: Server
    retries: int
    exit_timeout_s: float
    keeps_file: bool
    shows_link: bool
    rename_policy: RenamePolicy

    def send(self) -> None:
        """Retries without the run's options if the server rejects the URL, as for an oversized label."""
        follows_rename = self.rename_policy.follows_rename
        try:
            self.server.send(self.path, self.run, follows_rename)
        except UrlRejectedError as error:
            if not self.server.options:
                raise
            replace(self.server, options={}).send(self.path, self.run, follows_rename)
            cause = self.server.redact_token(str(error))
            log_message(f"a trace was uploaded without its project, labels and note ({cause})")
        self.rename_policy.follows_rename = True

    def log_failure(self, cause: str) -> None:
        log_message(
            f"a trace was not uploaded ({self.server.redact_token(cause)}). "
            f"It remains at {self.path} on {socket.gethostname()}. "
            f"To upload it later: {self.server.format_push_command(self.path.parent, self.run)}"
        )

    def remove_file(self) -> None:
        """Removes the file, and the directories created for it if they are empty."""
        with contextlib.suppress(OSError):
            self.path.unlink()
            self.path.parent.rmdir()
            if self.path.parent.parent.name.startswith(DEFAULT_DIRECTORY_NAME):
                self.path.parent.parent.rmdir()


class _Queue:
    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._pending: deque[Upload] = deque()  # the first is being sent
        self._has_thread = False
        self._has_finalizer = False
        self._is_exiting = False
        self._has_failed = False  # since the last flush
        self._is_server_down = False
        self._shown_links: set[str] = set()

    def add(self, upload: Upload) -> None:
        with self._condition:
            if not self._has_finalizer:
                # A child of multiprocessing may end without running atexit.
                multiprocessing.util.Finalize(None, _drain_queue, exitpriority=0)
                self._has_finalizer = True
            if not self._has_thread:
                threading.Thread(target=self._process_uploads, name="tracedeck", daemon=True).start()
                self._has_thread = True
            self._pending.append(upload)
        if self._is_exiting:
            self.drain()

    def flush(self, timeout_s: float | None) -> bool:
        with self._condition:
            is_empty = self._condition.wait_for(lambda: not self._pending, timeout_s)
            has_failed, self._has_failed = self._has_failed, False
        return is_empty and not has_failed

    def drain(self) -> None:
        with self._condition:
            self._is_exiting = True
            timeout_s = max((upload.exit_timeout_s for upload in self._pending), default=0)
            try:
                self._condition.wait_for(lambda: not self._pending, min(timeout_s, threading.TIMEOUT_MAX))
            finally:
                while self._pending:
                    self._pending.popleft().log_failure(
                        f"exit_timeout_s of {timeout_s:g} s expired at process exit"
                    )

    def _process_uploads(self) -> None:
        while True:
            with self._condition:
                if not self._pending:
                    self._has_thread = False
                    return
                upload = self._pending[0]
            cause = self._send(upload)
            with self._condition:
                # drain() may already have dequeued it and logged it as failed.
                if self._pending and self._pending[0] is upload:
                    self._pending.popleft()
                    self._condition.notify_all()
                    self._complete_upload(upload, cause)

    def _send(self, upload: Upload) -> str | None:
        """Returns the error message, or None on success."""
        # After one file has exhausted its retries, the queued files get one attempt each.
        retries = 0 if self._is_server_down else upload.retries
        attempt = 0
        while True:
            try:
                upload.send()
            except UploadError as error:
                if not error.is_transient or attempt >= retries or error.retry_after_s > MAX_RETRY_AFTER_S:
                    self._is_server_down = error.is_transient and len(self._pending) > 1
                    return str(error)
                half_s = min(FIRST_BACKOFF_S * 2 ** min(attempt, 20), MAX_BACKOFF_S) / 2
                # Not the shared generator: the job has seeded that, and alike on every rank.
                time.sleep(max(half_s, error.retry_after_s) + random.SystemRandom().uniform(0, half_s))
                attempt += 1
            except Exception as error:
                return f"{type(error).__name__}: {error}"
            else:
                self._is_server_down = False
                return None

    def _complete_upload(self, upload: Upload, cause: str | None) -> None:
        if cause is not None:
            self._has_failed = True
            upload.log_failure(cause)
            return
        if not upload.keeps_file:
            upload.remove_file()
        link = upload.server.get_run_url(upload.run)
        if upload.shows_link and link not in self._shown_links:
            self._shown_links.add(link)
            log_message(link)


_queue = _Queue()


def enqueue(upload: Upload) -> None:
    try:
        _queue.add(upload)
    except RuntimeError as error:  # no thread could be started
        upload.log_failure(str(error))


def flush(timeout_s: float | None = 60) -> bool:
    """Waits for this process's uploads. Returns False on timeout, or if one failed since the last call."""
    return _queue.flush(timeout_s)


def _drain_queue() -> None:
    _queue.drain()


def _reset_queue_after_fork() -> None:
    """A forked child has the parent's queue and perhaps its held lock, but not its thread."""
    global _queue
    _queue = _Queue()


atexit.register(_drain_queue)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_queue_after_fork)
