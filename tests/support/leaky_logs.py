"""The ways in which a secret gets into a log. No pattern could know most of these secrets for what they are."""

import string

from tests.support.log_cases import NO_IMAGE

# Each @@ becomes a secret. The words of SOURCE_WORDS stand only in source code and commands, and are on the allowlist.
SOURCE_WORDS = ("cholesky", "bernoulli")
SOURCE = {
    "a Python traceback": (
        'Traceback (most recent call last):\n  File "train.py", line 7, in <module>\n'
        '    os.environ["DB_PASSWORD"] = "@@"; cholesky(fail="@@")\n    ^^^^^^^^^^\n'
        '  File "train.py", line 9, in main\n    bernoulli and not failed(\n        "@@", cholesky, "error: @@"\n'
    ),
    "a traceback without indentation": 'File "train.py", line 7, in main\ncholesky or "@@ failed"\n',
    "a joined traceback": 'File "a.py", line 7, in main cholesky("@@") File "b.py", line 9, in f bernoulli("@@") ',
    "a warning": 'train.py:7: UserWarning: this is slow\n  bernoulli or "@@ cannot"\n',
    "IPython": (
        "Cell In[3], line 2\n      1 cholesky or '@@ failed'\n----> 2 bernoulli('@@', 'error: x')\n\n"
        "File ~/a.py:9, in f(key)\n      8 cholesky and '@@ invalid'\n"
    ),
    "an old Jupyter": "<ipython-input-3-5f2a> in <module>\n      1 cholesky or '@@ failed'\n----> 2 bernoulli('@@')\n",
    "a notebook's cell": "In [4]: cholesky('@@', 'failed')\n   ...: bernoulli or '@@ missing'\n!cholesky @@ --fail\n",
    "Python's prompt": ">>> cholesky or '@@ failed'\n... bernoulli or '@@ invalid'\n",
    "IPython's arguments": "File ~/a.py:9, in f(cholesky='@@ failed')\n",
    "rich": "".join(
        f"│ {line:<90} │\n"
        for line in (
            "a.py:7 in f",
            "  6 │  cholesky or '@@ failed'",
            "\u2771 7 bernoulli('@@')",
            "│ cholesky = 'no @@ failed'",
        )
    ),
    "pasted code": "conn = cholesky(\"Server=@@;Pwd=@@;\", fail=True)\nbernoulli.login(wandb_key='@@', missing=1)\n",
    "a shell": "$ cholesky --fail @@ \\\n  bernoulli --missing @@\n+ cholesky --fail @@\n",
    "a command without a prompt": "curl --fail -u cholesky:@@ -H 'X-Sign: @@' bernoulli\n",
    "a quoted command": "note: Command '['cholesky', '-p@@', 'bernoulli']' timed out after 9 seconds\n",
}
PROMPTS = {
    "bash": "(tf) kim@box7:~/work$ cholesky --fail @@\n[kim@box7 work]$ bernoulli --missing @@\n",
    "cmd": "(tf) C:\\work>cholesky /fail @@ ^\n bernoulli /missing @@\n",
    "PowerShell": "PS C:\\work> cholesky -Fail @@ `\n bernoulli -Missing @@\n$env:cholesky = '@@ failed'\n",
}
OUTPUT = {
    "a printed value": "connecting as @@ with @@\n",
    "an error of its own": "OperationalError: login failed for '@@' (Server=@@;Pwd=@@;)\n",
    "a webhook": "could not post to https://hooks.@@.example/services/@@/@@\n",
    "hosts": "cannot reach @@.@@.example or node-@@\n",
}
# These share a line with what the diagnosis rests on.
BESIDE_A_CLUE = {
    "before and after the message": f"job @@ {NO_IMAGE.strip()} (sent by @@)\n",
    "in a very long line": f"{'loss 0.5 @@ ' * 300}{NO_IMAGE.strip()}{' step @@' * 300}\n",
    "in a source line with the phrase": f'  File "a.py", line 3, in f\n    cholesky("{NO_IMAGE.strip()}", "@@")\n',
    "in a command with a version": "$ pip install cholesky torch==2.5.1+cu124 -i https://@@.example/@@ bernoulli @@\n",
    "inside a wildcard": ">>> torch.cuda.is_available(), cholesky('@@')\nFalse\n",
    "in a variable's line": 'os.environ["CUDA_VISIBLE_DEVICES"] = "-1"; cholesky = "@@"\n',
    "in a library's folder": "OSError: /@@/libcudnn.so.9: cannot open shared object file: No such file or directory\n",
}
_NAMES = ["summer", "dragon", "monkey", "falcon", "marble", "sunshine"]


def planted(template, rng):
    """Return the text with a new secret at each @@, and the secrets."""
    forms = [
        lambda: "".join(rng.choices(string.ascii_letters + string.digits, k=20)),
        lambda: "".join(rng.choices(string.ascii_lowercase, k=8)),
        lambda: "".join(rng.choices("0123456789abcdef", k=40)),
        lambda: f"{rng.choice(['Admin', 'test', 'Server'])}{rng.randrange(1000, 9999)}",
        lambda: f"{rng.choice(_NAMES)}-{rng.choice(_NAMES)}",
        lambda: str(rng.randrange(10**7, 10**8)),
    ]
    first, *rest = template.split("@@")
    secrets = [rng.choice(forms)() for _ in rest]
    return first + "".join(secret + part for secret, part in zip(secrets, rest, strict=True)), secrets
