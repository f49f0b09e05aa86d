"""The portable applications that are known by their files."""

from gpuenv_gui.knowledge.tables import table


def application_files() -> dict[str, list[str]]:
    """Return the files that mark each application's folder, by its title, in the order in which to try them."""
    return {row["title"]: row["files"].split() for row in table("applications")}
