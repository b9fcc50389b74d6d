"""A service to deploy: a real git repository, and a program that notes what it was told to ship."""

import json
import subprocess
import sys

NOTE_ARGUMENTS = """
import json, sys
print(json.dumps(sys.argv[1:]), file=open("shipped", "a"))
print("rolled out")
"""


def python(code, *arguments):
    """A command for the settings, in which a plain brace is doubled."""
    return [sys.executable, "-S", "-c", code.replace("{", "{{").replace("}", "}}"), *arguments]


class Service:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--initial-branch=main")
        self.first_commit = self.commit()
        self.settings = {
            "folder": str(folder),
            "resolve": ["git", "rev-parse", "--verify", "{ref}^{{commit}}"],
            "ship": python(NOTE_ARGUMENTS, "{service}", "{env}", "{commit}"),
        }

    def git(self, *arguments):
        options = [
            "-c",
            "user.name=ci",
            "-c",
            "user.email=ci@example.com",
            "-c",
            "commit.gpgsign=0",
        ]
        command = ["git", *options, *arguments]
        done = subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self):
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    @property
    def shipped(self):
        log = self.folder / "shipped"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
