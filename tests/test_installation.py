"""The commands, run as people run them."""

import re
import socket
import stat
import threading

import httpx2
import psutil
import pytest
from playwright.sync_api import expect

from tests.support.claude import reply
from tests.support.shop import mail, until

LEDGER = {
    "clients.csv": "id,email,name\nK-88,ines@moreau.example,Inès Moreau\n",
    "bills.csv": "id,customer_id,date,amount,currency,description\n"
    "F-9001,K-88,2026-11-03,317.45,USD,Hosting\nF-9002,K-88,2026-11-03,317.45,USD,Hosting\n",
    "takings.csv": "id,customer_id,amount,currency,captured_at,invoice_id,processor\n"
    "t-1,K-88,317.45,USD,2026-11-03T18:00:09Z,F-9001,sandbox\n"
    "t-2,K-88,317.45,USD,2026-11-03T18:02:44Z,F-9002,sandbox\n",
}


def work_a_ticket(installation):
    for name, text in LEDGER.items():
        (installation.folder / name).write_text(text)
    text = "My card shows your hosting fee on two lines for November. Could you put that right?"
    (installation.folder / "ines.eml").write_bytes(mail("Ines <INES@moreau.example>", text))
    installation.run(
        "createsuperuser", "--username", "boss", "--email", "b@shop.example", "--noinput"
    )
    installation.run("import_ledger", ".")

    # The worker has the key, if anyone does. That proves who did the work.
    ticket, again = installation.json(
        "ingest", "ines.eml", "ines.eml", "--verified", "--wait", ANTHROPIC_API_KEY=""
    )
    assert (ticket["status"], ticket["customer"]) == ("waiting_approval", "K-88")
    assert again == {"ignored": "duplicate"}
    installation.run("decide", ticket["proposals"][0]["id"], "approve", "--as", "boss", "--wait")

    (ticket,) = installation.json("show", ticket["id"])
    (refund,) = ticket["refunds"]
    assert ticket["status"] == "resolved"
    assert (refund["payment_id"], refund["amount"], refund["status"]) == ("t-2", "317.45", "done")
    assert [message["direction"] for message in ticket["messages"]] == ["in", "out"]
    assert all(
        cited in ticket["messages"][1]["text"] for cited in ("F-9001", "F-9002", refund["id"])
    )
    return ticket


def processes_of(home):
    return [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if str(home.sockets) in " ".join(process.info["cmdline"] or [])
        or (process.info["environ"] or {}).get("INTERLOCK_HOME") == str(home.path)
    ]


@pytest.mark.parametrize("with_a_model", [False, True])
def test_a_ticket_through_web_redis_and_a_worker(installation, claude, smtp, with_a_model):
    installation.uses(claude=with_a_model and claude, smtp=smtp)
    assert re.search(r"Sign in as admin with the password \S{16}", installation.serve("up"))

    ticket = work_a_ticket(installation)

    assert ticket["usage"]["calls"] == len(claude.requests) == (2 if with_a_model else 0)
    assert [sent.recipients for sent in smtp.mails] == [["ines@moreau.example"]]
    (replay,) = installation.json("replay", ticket["id"])
    assert (replay["same"], replay["verdict"], replay["departures"]) == (True, "approval", [])
    assert installation.run("show", 4187, check=False).returncode


def test_commands_work_with_nothing_running_and_leave_nothing_running(installation):
    ticket = work_a_ticket(installation)

    assert ticket["messages"][1]["delivery"] == "kept"
    assert "Captured: 3 Nov 2026 18:00:09 UTC" in installation.run("show", ticket["id"]).stdout
    assert "Agent:  off" in installation.run("levers", "--agent-off", "--as", "boss").stdout
    for arguments, environment, why in [
        (["show", 99], {}, "There is no ticket 99."),
        (["decide", 1, "approve", "--as", "boss"], {}, "Approved by boss"),
        (["decide", 1, "approve", "--as", "nobody"], {}, "no active user"),
        (["ingest", "missing.eml"], {}, "There is no file missing.eml"),
        (["import_ledger", "ines.eml"], {}, "Nothing was imported."),
        (["sync_stripe"], {}, "STRIPE_API_KEY is not set."),
        (["demo", "--shop", "../x"], {}, "Choose from: "),
        (["show", 1], {"PORT": "eighty"}, "PORT must be a whole number"),
        (
            ["show", 1],
            {"DATABASE_URL": f"postgres:///x?host={installation.home.sockets}"},
            "cannot be reached",
        ),
    ]:
        failed = installation.run(*arguments, check=False, **environment)
        assert (failed.returncode, failed.stdout, why in failed.stderr) == (1, "", True), (
            failed.stderr
        )
    until(lambda: not processes_of(installation.home), 5)


def test_up_is_private_replaces_a_dead_worker_and_stops_on_ctrl_c(installation):
    installation.serve("up")
    home = installation.home

    for path in (home.path, home.secret_key_file, home.sockets, *home.sockets.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    listening = {
        connection.laddr
        for process in processes_of(home)
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    }
    assert listening == {("127.0.0.1", int(installation.environment["PORT"]))}
    assert "Cannot listen on port" in installation.run("up", check=False).stderr

    victim = installation.workers()[0]
    victim.kill()
    until(lambda: len(set(installation.workers()) - {victim}) == 3)

    installation.press_ctrl_c()
    assert installation.process.returncode == 0
    assert "Traceback" not in installation.log.read_text()
    until(lambda: not processes_of(home), 5)


def test_up_reads_chunked_bodies_and_its_children_end_with_it(installation):
    installation.serve("up")
    children = psutil.Process(installation.process.pid).children(recursive=True)
    with httpx2.Client(base_url=installation.url, timeout=60) as client:
        token = client.get("/login/").cookies["csrftoken"]
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        chunks = [b"csrfmiddlewaretoken=", token.encode()]
        assert client.post("/login/", content=iter(chunks), headers=form).status_code == 200
        oversized = iter([b"x" * 2_500_001])
        assert client.post("/login/", content=oversized, headers=form).status_code == 413

    installation.process.kill()

    until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    installation.serve("up")


def test_an_approver_approves_4187_in_the_demo(installation, page):
    with socket.create_server(("127.0.0.1", 0)) as real:
        real.setblocking(False)
        address = f"127.0.0.1:{real.getsockname()[1]}"
        schemes = {"DATABASE_URL": "postgres", "REDIS_URL": "redis", "EMAIL_URL": "smtp"}
        installation.environment |= {name: f"{way}://{address}" for name, way in schemes.items()}
        printed = installation.serve("demo")
        assert len(re.findall(r"^4\d{3} ", printed, re.MULTILINE)) == 13

        page.goto(installation.url)
        page.get_by_label("Username").fill("approver")
        page.get_by_label("Password").fill(re.search(r"Password: +(\S+)", printed)[1])
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator(".evidence dd")).to_have_count(5)
        page.get_by_role("button", name="Refund $482.60 and send").click()
        expect(page.locator(".side .tag.done")).to_be_visible(timeout=15_000)
        page.goto(f"{installation.url}/tickets/4187/")

        expect(page.locator(".message.out")).to_have_count(1)
        expect(page.locator(".message.out")).to_contain_text("Refund RF-10001: $482.60")
        sample = str(installation.home.sample("northwind").path)
        (ticket,) = installation.json("show", 4187, INTERLOCK_HOME=sample)
        assert [(one["amount"], one["status"]) for one in ticket["refunds"]] == [("482.60", "done")]
        with pytest.raises(BlockingIOError):
            real.accept()


def test_on_sigterm_a_run_under_way_is_released_to_the_next_start(installation, claude):
    answer, asked = threading.Event(), threading.Event()
    claude.laps = [lambda request: (asked.set(), answer.wait(60), [reply()])[-1]]
    installation.uses(claude=claude)
    installation.environment["INTERLOCK_LEASE_SECONDS"] = "3600"
    installation.serve("up", "--only", "workers")
    (installation.folder / "one.eml").write_bytes(mail("a@buyer.example", "Are you open?"))
    installation.run("ingest", "one.eml")
    assert asked.wait(60)

    installation.process.terminate()
    assert installation.process.wait(60) == 0
    answer.set()
    installation.serve("up")

    until(lambda: installation.json("show", 1)[0]["status"] == "resolved")


@pytest.mark.parametrize(
    ("environment", "is_clean"),
    [({}, True), ({"INTERLOCK_URL": "https://a.example"}, True), ({"INTERLOCK_BIND": "::"}, False)],
)
def test_check_deploy_objects_only_to_plain_http_beyond_loopback(
    installation, environment, is_clean
):
    result = installation.run(
        "check", "--deploy", "--fail-level=WARNING", check=False, **environment
    )

    assert (result.returncode == 0) == is_clean, result.stderr
