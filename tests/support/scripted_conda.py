"""Stands in for micromamba, with a solver that never goes back. tests/full runs the same cases with the real ones."""

import json
import os
import re
import sys
import tarfile
from fnmatch import fnmatch
from operator import eq, ge, gt, le, lt
from pathlib import Path
from urllib.request import urlopen

COMPARE = {">=": ge, "<=": le, "==": eq, ">": gt, "<": lt}


def numbers(version):
    return tuple(map(int, re.findall(r"\d+", version)))


def name_of(spec):
    return re.match(r"[\w.-]+", spec)[0]


def matches(spec, record):
    limits = spec.removeprefix(name_of(spec)).strip()
    if compared := re.findall(r"(>=|<=|==|>|<)([\d.]+)", limits):
        return all(COMPARE[sign](numbers(record["version"]), numbers(bound)) for sign, bound in compared)
    version, build = [*re.findall(r"[^= ]+", limits), "*", "*"][:2]
    return fnmatch(f"{record['version']}.", f"{version.rstrip('.*')}*") and fnmatch(record["build"], build)


def published(channel):
    with urlopen(f"{channel}/linux-64/repodata.json") as answer:
        packages = json.load(answer)["packages"]
    records = (record | {"fn": name, "url": f"{channel}/linux-64/{name}"} for name, record in packages.items())
    return sorted(records, key=lambda record: numbers(record["version"]), reverse=True)


def solve(prefix, channel, specs):
    records = (json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json"))
    installed, linked = {record["name"]: record for record in records}, {}
    pins = (prefix / "conda-meta/pinned").read_text().splitlines()
    for spec in specs:
        name = name_of(spec)
        limits = [line for line in (*specs, *pins) if name_of(line) == name]
        choices = [*filter(None, [installed.get(name)]), *(item for item in published(channel) if item["name"] == name)]
        chosen = next((item for item in choices if all(matches(limit, item) for limit in limits)), None)
        if chosen is None and not name.startswith("__"):
            print(json.dumps({"success": False, "solver_problems": [f"nothing provides {spec}"]}))
            sys.exit(1)
        if chosen and chosen is not installed.get(name) and name not in linked:
            linked[name] = chosen
            specs += chosen["depends"]
    new, old = list(linked.values()), [installed[name] for name in linked if name in installed]
    return {"success": True, "actions": {"FETCH": new, "LINK": new, "UNLINK": old}}


def link(prefix, listing):
    for url in listing.read_text().split()[1:]:
        name = url.partition("#")[0].rpartition("/")[2]
        with tarfile.open(Path(os.environ["CONDA_PKGS_DIRS"].split(",")[0], name)) as archive:
            files = {entry.name: archive.extractfile(entry).read() for entry in archive}
        record = json.loads(files["info/index.json"]) | {"url": url.partition("#")[0]}
        record["files"] = [path for path in files if not path.startswith("info/")]
        for path in record["files"]:
            (prefix / path).parent.mkdir(parents=True, exist_ok=True)
            (prefix / path).write_bytes(re.sub(b"(/placehold)+", bytes(prefix), files[path]))
            (prefix / path).chmod(0o755)
        (prefix / "conda-meta" / name.replace(".tar.bz2", ".json")).write_text(json.dumps(record))
    return {"success": True}


def main(verb, *words):
    valued = {word: words[at + 1] for at, word in enumerate(words) if word in ("--prefix", "--channel", "--file")}
    specs = [word for word in words if not word.startswith("--") and word not in valued.values()]
    if verb == "search":
        return {"result": {"pkgs": [item for item in published(valued["--channel"]) if item["name"] in specs]}}
    if "--dry-run" in words:
        return solve(Path(valued["--prefix"]), valued["--channel"], specs)
    return link(Path(valued["--prefix"]), Path(valued["--file"])) if verb == "install" else {"package cache": []}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
