"""Case files that were written for a release still load, and their settings still apply."""

import json


def test_case_files_run_with_their_limits_and_rules(release_directory, installation, claude):
    installation.uses(claude=claude)
    arguments = ["eval", release_directory / "cases", "--processes=1", "--json"]

    # The scripted triage always names the billing lane, so the lane gate fails.
    results = json.loads(installation.run(*arguments, check=False).stdout)["results"]

    outcomes = [(result["error"], set(result["failed"]) - {"lane"}) for result in results]
    assert outcomes == [("", set())] * 4, results
