import contextlib
import re
import signal
import subprocess
import sys

import matplotlib
import optax
import pytest
from references import simulate

import jaxlogit as jl
from jaxlogit._command import main


def test_the_main_job():
    command = [sys.executable, "-m", "jaxlogit", "--rows", "3e4", "--features", "15", "--seed", "1", "--device", "cpu"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "30,000 rows by 15 features" in run.stdout
    assert "Gradient check passed on 2,000 rows" in run.stdout
    assert int(re.search(r"inside (\d+) of the 16", run.stdout)[1]) >= 13
    for stage in ("generation", "compile", "fit"):
        assert re.search(rf"^{stage} +\d+\.\d+ s", run.stdout, re.MULTILINE)


@pytest.mark.parametrize(("rows", "features"), [("3e4", "4"), ("200", "1"), ("6", "5")])
def test_plot_writes_the_contours_with_the_solvers_path(tmp_path, capsys, rows, features):
    path = tmp_path / "contours.svg"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert main(["--rows", rows, "--features", features, "--plot", str(path)]) == 0
    texts = re.findall(r">([^<]+)</text>", path.read_text("utf-8"))
    assert {"solver", "coefficient of x0"} <= set(texts)
    assert ("95% confidence region" in texts) == (rows != "6")  # six rows are separated
    assert str(path) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent/a.png", "does not exist"), ("a.txt", ".png"), ("a", ".png"), ("a.png", "`plot` extra")],
)
def test_plot_fails_before_the_work(tmp_path, capsys, monkeypatch, name, message):
    if "extra" in message:
        monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["--plot", str(tmp_path / name)]) == 1
    shown = capsys.readouterr()
    assert message in shown.err
    assert shown.out == ""


def test_too_few_rows_are_reported_as_separated(capsys):
    assert main(["--rows", "6", "--features", "5"]) == 0
    assert "Complete separation" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"), [(["--device", "abacus"], "abacus"), (["--rows", "1e13"], "GB free")]
)
def test_errors_are_one_line(capsys, arguments, message):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("value", ["0", "2.5", "many"])
def test_bad_counts(capsys, value):
    with pytest.raises(SystemExit, match="2"):
        main(["--rows", value])
    assert "--rows" in capsys.readouterr().err


def test_bars_show_only_when_asked_for_or_watched(capsys):
    X, y = simulate(40_000, 2)
    for progress in (None, False, True):
        jl.fit(X, y, progress=progress)
        jl.train(X, y, optax.sgd(0.1), steps=3, progress=progress)
        shown = capsys.readouterr().err
        assert ("fit" in shown and "train" in shown) if progress else shown == ""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "work",
    [
        "jl.train(X, y, optax.sgd(0.1), steps=10**12, progress=True)",
        "jl.likelihood_grid(X, y, range(3000), range(3000), progress=True)",
        "while True: jl.fit(X, y, progress=True)",
    ],
)
def test_ctrl_c_stops_long_work(work):
    script = (
        "import signal, optax, jaxlogit as jl\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"X, y, _ = jl.make_data(1_000_000, 2)\n{work}"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        try:
            process.stderr.read(200)  # the bar has moved, so the work is under way
            output = None
            for _ in range(3):  # Python drops an interrupt that lands in a finaliser, so a user may press again
                process.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=20)[1]
                    break
            assert output is not None
            assert b"KeyboardInterrupt" in output
        finally:
            process.kill()
