"""Use an installed Cortex as a newcomer would: `PYTHON -I smoke.py CORTEX`, with the Python that it is installed in."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import cortex_cli

CHECKOUT = Path(__file__).resolve().parents[1]
TIMEOUT_SECONDS = 120
ENV = {"PATH": os.defpath, "CORTEX_NOW": "2026-03-02T10:00"}


def cortex(*words):
    done = subprocess.run([sys.argv[1], *words], env=ENV, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, f"cortex {' '.join(words)} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return json.loads(done.stdout) if "--json" in words else done.stdout


def data_files():
    """Profiles, fixtures, units, prompts and templates: whatever the checkout has that is not a module."""
    package = Path(cortex_cli.__file__).parent
    assert CHECKOUT not in package.parents, "this is the checkout, not an installed copy"
    places = {CHECKOUT / name: package / "_data" / name for name in ("profiles", "fixtures", "systemd")}
    for source, installed in (places | {CHECKOUT / "cortex_cli": package}).items():
        for file in source.rglob("*"):
            if file.is_file() and file.suffix not in (".py", ".pyc") and not file.name.startswith("."):
                assert (installed / file.relative_to(source)).is_file(), f"{file} was not installed"


def paper_trade():
    cortex("signal", "add", "AAPL")
    cortex("confirm", cortex("intake", "--json")["proposals"][0]["id"])
    cortex("manage")
    assert "AAPL" in cortex("status")
    cortex("close", "AAPL")
    assert [trade["symbol"] for trade in cortex("trades", "--json")["trades"]] == ["AAPL"]


def replay():
    Path("prices").mkdir()
    Path("prices/ACME.csv").write_text("date,open,high,low,close\n2026-02-03,100,101,99,100\n2026-02-04,99,99,90,91\n")
    Path("past.csv").write_text("symbol,direction,strength,timestamp\nACME,bullish,1,2026-02-03T09:15\n")
    assert [trade["rule"] for trade in cortex("replay", "--signals", "past.csv", "--json")["trades"]] == ["stop-loss"]


def mcp():
    with subprocess.Popen([sys.argv[1], "mcp"], env=ENV, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        watchdog = threading.Timer(TIMEOUT_SECONDS, server.kill)
        watchdog.daemon = True
        watchdog.start()

        def send(method, params, **request):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **request}).encode())
            server.stdin.write(b"\n")
            server.stdin.flush()
            while request:
                if "id" in (reply := json.loads(server.stdout.readline())):
                    return reply["result"]
            return None

        client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "smoke", "version": "1"}}
        assert "tools" in send("initialize", client, id=1)["capabilities"]
        send("notifications/initialized", {})
        assert send("tools/call", {"name": "get_status", "arguments": {}}, id=2)["structuredContent"]["mode"] == "paper"


def main():
    data_files()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        ENV["HOME"] = folder
        assert "trailing-stop" in cortex("demo")
        cortex("init", "home")
        os.chdir("home")
        paper_trade()
        replay()
        assert "AAPL" in Path(cortex("report", "--json")["path"]).read_text(encoding="utf-8")
        for words in ("template", "agent brief", "schedule --systemd", "indicator list"):
            assert cortex(*words.split())
        mcp()
    print(f"The installed copy works on Python {sys.version.split()[0]}.")


main()
