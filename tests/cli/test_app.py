"""Behavior that all commands share: repeated options and Ctrl-C."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numba
import pytest
import typer

from boundnet.cli import app, main
from boundnet.cli.terminal import show_compile_notice

COMMANDS = typer.main.get_command(app.app).commands


@pytest.mark.parametrize("command_name", COMMANDS)
def test_each_single_valued_option_given_twice_is_a_usage_error(capsys, command_name):
    for option in COMMANDS[command_name].params:
        if option.param_type_name == "option" and not option.multiple and not option.is_flag:
            name = option.opts[0]
            assert main([command_name, name, "1", f"{name}=2"]) == 2
            assert f"{name} takes one value, but was given 2 times" in capsys.readouterr().err


def test_opposite_flags_are_a_usage_error(capsys):
    assert main(["train", "--average", "--single"]) == 2
    assert "--average/--single takes one value" in capsys.readouterr().err


def test_repeatable_options_and_plain_flags_may_be_repeated(capsys):
    arguments = ["--target", "a", "--target", "b", "--drop", "c", "--drop", "d", "--json", "--json"]
    assert main(["train", "absent.csv", *arguments]) == 1
    assert "Cannot read absent.csv" in capsys.readouterr().err


def discard_interrupt():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def wrap_interrupt():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt as interrupt:
        raise ImportError("An extension module failed to initialize.") from interrupt


def interrupt_finalizer():
    class Resource:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    Resource()
    for _ in range(3000):
        time.sleep(0.01)
    print("The command continued.")


def interrupt_compilation_in_thread():
    is_interrupted = threading.Event()

    def compile_function():
        is_interrupted.wait()
        numba.njit(lambda: 1)()
        print("The compilation continued.")

    with show_compile_notice(), ThreadPoolExecutor(1) as pool:
        pool.submit(compile_function)
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            is_interrupted.set()


@pytest.mark.parametrize(
    "command", [discard_interrupt, wrap_interrupt, interrupt_finalizer, interrupt_compilation_in_thread]
)
def test_sigint_always_exits_with_130(capsys, monkeypatch, command):
    single_command_app = typer.Typer()
    single_command_app.command()(command)
    monkeypatch.setattr(app, "app", single_command_app)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["--"]) == 130
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert capsys.readouterr() == ("", "Interrupted.\n")
