"""The commands that the docs show, run as they are shown."""

import mailbox
import re
import shlex
import shutil

from django.core.management import get_commands

from tests.support.installation import ROOT
from tests.support.shop import mail

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "CONTRIBUTING.md"]
TEXT = "\n".join(page.read_text() for page in PAGES)
# These serve until they are stopped, or run this test. Their own tests run them.
ELSEWHERE = {"demo", "up", "test"}


def shown_commands():
    blocks = "\n".join(re.findall(r"```sh\n(.*?)```", TEXT, re.DOTALL))
    lines = re.findall(r"^ *(?:\./)?interlock (.+)", blocks, re.MULTILINE)
    commands = [shlex.split(line, comments=True) for line in dict.fromkeys(lines)]
    return [command for command in commands if command[0] not in ELSEWHERE]


def test_the_commands_work(installation, stripe, claude, tmp_path):
    sample = ROOT / "desk/samples/northwind"
    shutil.copytree(sample, tmp_path / "exports")
    shutil.copytree(sample / "policies", tmp_path / "policies")
    (tmp_path / "mail.eml").write_bytes(mail("accounts@harbourlight.example", "I paid twice."))
    past = mailbox.mbox(tmp_path / "past.mbox")
    past.add(mail("finance@kestrel.example", "I paid twice.", Date="Mon, 4 Jan 2027 09:00 +0000"))
    past.close()
    installation.uses(stripe=stripe, claude=claude)

    for command in shown_commands():
        key = claude.key if command[0] == "dry_run" else ""
        result = installation.run(*command, check=False, ANTHROPIC_API_KEY=key)
        # Without a key, these two rightly find fault.
        expected = {"eval": "Gates not passed", "doctor": "Model"}.get(command[0])
        assert expected in result.stderr if expected else not result.returncode, result


def test_the_reference_names_every_command_and_setting():
    reference = (ROOT / "docs/reference.md").read_text()
    ours = [name for name, app in get_commands().items() if (ROOT / app).is_dir()]
    settings = re.findall(r'"(INTERLOCK_\w+)"', (ROOT / "config/settings.py").read_text())

    assert [name for name in (*ours, *settings) if f"`{name}" not in reference] == ["run_trials"]


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
