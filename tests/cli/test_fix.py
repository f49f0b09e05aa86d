"""Which environment a plain `fix` means."""


def test_inside_a_project_it_names_the_projects_environment_and_leaves_it_alone(computer, broken, monkeypatch):
    computer.environ["VIRTUAL_ENV"] = str(computer.environment(name="other").prefix)
    monkeypatch.chdir(broken.prefix.parent)
    before = broken.contents()
    run = computer.gpuenv("fix", "--yes")
    assert run.code == 0
    assert "For this project's own environment: gpuenv fix --python" in run.out
    assert broken.python in run.out
    assert broken.contents() == before
