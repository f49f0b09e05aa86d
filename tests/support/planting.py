"""Secrets and markup, in the forms that logs and paths give them."""

import json
import string
from urllib.parse import quote
from uuid import UUID

from tests.support import reports

MARKUP = (
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "</pre></style></title><a href='https://example.org'>x</a><!--",
    "<h1 style='color:red'>x</h1>&lt;&#60;",
    "[x](https://example.org) ![x](x.png) <https://example.org> www.example.org a@example.org",
    "`` ` **x** _x_ ~~x~~\n\n# x\n```\n| a |\n|---|\n- [ ] x\n    x",
    "\\`<b>x</b>\\",
    "\x1b[31m\x1b]8;;https://example.org\x07x\x9b2J\r\x08",
    "\u202ex\u2066\ud800\0",
    "{value.__class__}{0}{{%s",
    "$(touch x); `touch x` & touch x | '\"",
)
_LETTERS = "甄栩翎琬珺瑀骞璟"


class Planted:
    """This is one person's computer. Nothing in `private` may be found in its report."""

    def __init__(self, rng):
        self._rng = rng
        self.private = []
        self.windows = rng.random() < 0.5
        forms = [self.word, lambda: f"{self.word()}.{self.word()}", lambda: "".join(rng.sample(_LETTERS, 3))]
        self.user = rng.choice([*forms, *([lambda: f"{self.word().title()} {self.word()}"] * self.windows)])()
        self.host, self.known = f"{self.word()}-7", self.token()
        self.uuid = str(UUID(int=rng.getrandbits(128)))
        self.private += [self.user, quote(self.user), self.uuid[:8], self.uuid[-12:]]
        self.private += ["95B4A5B8C82DB048"] if self.windows else []  # the card's, in Device Manager
        self.identity = reports.identity(self.windows, self.user, self.host, [self.known])

    def word(self, letters=string.ascii_lowercase, length=9):
        self.private.append("".join(self._rng.choices(letters, k=length)))
        return self.private[-1]

    def token(self, length=24):
        return self.word(string.ascii_letters + string.digits, length)

    def lines(self):
        home, user, host, word, token = self.identity.homes[0], self.user, self.host, self.word, self.token
        other, node, cut = word(), word(), self._rng.randrange(1, len(home))
        return [
            f'File "{home}{home[2] if self.windows else "/"}train.py", line 3',
            f"{json.dumps(home)} {home!r} {home.encode()!r} file://{quote(home.replace(chr(92), '/'))}/x",
            f"{home[:cut]}\n{home[cut:]}",
            f"{home.upper()} /scratch/{user}/run {user}_env USER={user} 用户{user}的电脑",
            f"{host} {host.upper()}.local {self.known}",
            f"/home/{other}/x, which belongs to {other}",
            f"D:\\Users\\{word()} {word()}\\x /mnt/c/Users/{word()}/x /Users/{word()}/x",
            f"(base) {word()}@{word()}:~$ [{word()}@{word()} work]$ {word()}@{word()}.edu.cn",
            f"retrieving CUDA diagnostic information for host: {node}\nlost {node}",
            f"{word()}:4120:4188 [0] NCCL INFO\nMar  4 05:06:07 {word()} kernel: usb\n\\\\{word()}\\share",
            f"Linux {word()} 5.15.0-91-generic #101 http://10.{self._number()}:8080",
            f"Looking in indexes: https://{word()}:{token()}@pypi.example.org/simple https://{token()}@example.org",
            f"socks5://{word()}:{token(9)}/#@{token(9)}@proxy.example.org:1080 {word()}:{token()}@proxy:3128",
            f"https://conda.example.org/t/{token()}/main",
            f"https://example.org/a.whl?X-Amz-Signature={token()}&sig={token()}",
            f"HF_TOKEN={token()} --password {token()} --hf-token={token()} export WANDB_API_KEY='{token()} {token()}'",
            f'{{"client_secret": "{token()}", "api-key":"{token()}"}} password: {token()} 密码\uff1a{token()}',
            f"Authorization: Bearer {token()}\nProxy-Authorization: Basic {token()}\nlogin me password {token()}",
            f"hf_{token(34)} ghp_{token(36)} sk-proj-{token(40)} glpat-{token(20)} eyJ{token()}.{token()}.{token()}",
            f"-----BEGIN RSA PRIVATE KEY-----\n{token(64)}\n{token(64)}\n-----END RSA PRIVATE KEY-----",
            f"(UUID: GPU-{self.uuid}) uuid={self.uuid.upper()} MIG-{self._uuid()}",
            f"GPU-{self.uuid[:20]}\n{self.uuid[20:]}",
            f"Serial Number   : 1{word(string.digits, 12)}\nname, serial\nA100, 0{word(string.digits, 12)}",
        ]

    def _number(self):
        self.private.append(".".join(str(self._rng.randrange(100, 255)) for _ in range(3)))
        return self.private[-1]

    def _uuid(self):
        self.private.append(str(UUID(int=self._rng.getrandbits(128))))
        return self.private[-1]
