"""A wheel that someone other than the package's makers has built, and that therefore needs its own consent."""

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg


class ThirdPartyOffer(Record, frozen=True):
    """A wheel that a plan would take if the user trusted its publisher. The plan that offers it does without it."""

    publisher: str
    package: str
    version: str
    host: str

    @property
    def text(self) -> Text:
        return msg(
            "{publisher} publishes a ready-made {package} {version} that fits, at {host}. {publisher} is not that "
            "package's maker, and the wheel's code would run with your rights.",
            publisher=self.publisher,
            package=self.package,
            version=self.version,
            host=self.host,
        )
