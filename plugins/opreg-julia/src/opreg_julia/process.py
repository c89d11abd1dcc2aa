"""A Julia process that runs worker.jl, and the conversation with it."""

import codecs
import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import opreg
from opreg_julia.installation import find_julia, why_unavailable
from opreg_julia.memory import SharedMemory

_SCRIPT = Path(__file__).with_name("worker.jl")
_LAST_WORDS = 1000  # how much of its standard error is quoted when Julia dies
_Decoder = codecs.getincrementaldecoder("utf-8")


class Julia:
    """For one thread at a time."""

    def __init__(self) -> None:
        program = find_julia()
        if program is None:
            raise opreg.PluginError(why_unavailable())
        self.memory = SharedMemory()
        self._socket, their_socket = socket.socketpair()
        self._lifeline, their_lifeline = socket.socketpair()
        with their_socket, their_lifeline:
            passed = [their_socket.fileno(), self.memory.file.fileno(), their_lifeline.fileno()]
            self._process = subprocess.Popen(
                [program, "--startup-file=no", "--color=no", _SCRIPT, *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=passed,
                start_new_session=True,  # a Ctrl-C at the terminal is for us to act on
            )
            _kill_on_hangup(their_lifeline, self._process.pid)
        assert self._process.stdout and self._process.stderr
        self._pipes = self._process.stdout, self._process.stderr
        self._streams = {
            pipe.fileno(): (name, _Decoder("replace"))
            for pipe, name in zip(self._pipes, ("stdout", "stderr"), strict=True)
        }
        self._events = select.poll()
        for source in (self._socket, *self._pipes):
            self._events.register(source, select.POLLIN)
        self._complaints = ""

    def is_running(self) -> bool:
        return self._process.poll() is None

    def ask(self, message: bytes) -> str:
        """Sends a line of Julia, and waits. The reply is empty, or says what went wrong."""
        self._complaints = ""
        try:
            self._socket.sendall(message + b"\n", socket.MSG_NOSIGNAL)
            return self._await_reply()
        except (EOFError, ConnectionError):
            return self._how_it_ended()
        except BaseException:  # such as Ctrl-C: a running kernel can be stopped in no other way
            self._kill()
            raise

    def stop(self) -> None:
        """Gives Julia a moment to flush its files and leave by itself."""
        self._socket.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._kill()
        self.let_go()

    def let_go(self) -> None:
        for end in (self._socket, self._lifeline, self.memory.file, *self._pipes):
            end.close()
        self._process.poll()  # in a forked child, this tells Popen that the process is not its own

    def _await_reply(self) -> str:
        reply = b""
        while not reply.endswith(b"\0"):
            for source, _ in self._events.poll():
                if source in self._streams:
                    self._relay(source)
                elif part := self._socket.recv(4096):
                    reply += part
                else:
                    raise EOFError
        return reply[:-1].decode(errors="replace")

    def _relay(self, pipe: int) -> None:
        """What Julia prints goes where Python's print would, which in a notebook is no file."""
        name, decoder = self._streams[pipe]
        printed = os.read(pipe, 2**20)  # all that a pipe can hold
        if not printed:
            self._events.unregister(pipe)
        text = decoder.decode(printed)
        print(text, end="", file=getattr(sys, name), flush=True)
        if name == "stderr":
            self._complaints += text[: _LAST_WORDS - len(self._complaints)]

    def _how_it_ended(self) -> str:
        status = self._kill()
        for source, _ in self._events.poll(0):
            if source in self._streams:
                self._relay(source)
        how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
        return f"Julia ended with {how}\n{self._complaints.strip()}".strip()

    def _kill(self) -> int:
        if self.is_running():
            os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()


def _kill_on_hangup(end: socket.socket, group: int) -> None:
    """Has Linux kill the process group once the other end closes: however we die, and however busy Julia is."""
    fcntl.fcntl(end, fcntl.F_SETOWN, -group)
    fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
