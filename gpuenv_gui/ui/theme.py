"""Colours and the style sheet, light or dark as the desktop is."""

from collections.abc import Callable

from PySide6.QtGui import QColor, QGuiApplication
from PySide6.QtWidgets import QWidget

from gpuenv_gui.i18n.language import current_language

_SMALLEST_POINT_SIZE = 10.5
# Left to itself, a system in another language may draw Chinese with Japanese forms, or mix several fonts.
_FONTS = {
    "zh_CN": ("Microsoft YaHei UI", "Noto Sans CJK SC", "Source Han Sans SC"),
    "zh_TW": ("Microsoft JhengHei UI", "Noto Sans CJK TC", "Source Han Sans TC"),
}
_LIGHT = {
    "page": "#f6f7f9",
    "card": "#ffffff",
    "side": "#e9edf3",
    "line": "#d3d9e2",
    "text": "#1b2330",
    "muted": "#566173",
    "accent": "#1f62d0",
    "on_accent": "#ffffff",
    "chosen": "#dbe7fb",
    "good": "#16753b",
    "good_tint": "#e7f5ec",
    "bad": "#bf2a2a",
    "bad_tint": "#fdeeee",
    "warn": "#8f5b00",
    "warn_tint": "#fdf4e0",
}
_DARK = {
    "page": "#1b1f26",
    "card": "#252b35",
    "side": "#14171d",
    "line": "#3c4554",
    "text": "#e8ecf2",
    "muted": "#a5afbf",
    "accent": "#78aaff",
    "on_accent": "#10151d",
    "chosen": "#2b3f61",
    "good": "#5fd08a",
    "good_tint": "#1d3127",
    "bad": "#ff8b85",
    "bad_tint": "#3a2325",
    "warn": "#f0bd5a",
    "warn_tint": "#362e1b",
}
TONES = {
    "ok": "good",
    "passed": "good",
    "broken": "bad",
    "failed": "bad",
    "error": "bad",
    "warning": "warn",
    "running": "accent",
    "info": "accent",
}

_SHEET = """
QWidget {{ font-size: {base}pt; {families} }}
#window, #body, QScrollArea, QMessageBox {{ background: {page}; }}
#side {{ background: {side}; }}
#opened {{ background: {chosen}; border-bottom: 2px solid {accent}; }}
QCheckBox, QRadioButton {{ color: {text}; }}
QCheckBox::indicator:unchecked {{ border: 2px solid {muted}; border-radius: 3px; }}
QRadioButton::indicator {{ width: 12px; height: 12px; border: 2px solid {muted}; border-radius: 8px; }}
QRadioButton::indicator:checked {{ width: 6px; height: 6px; border: 5px solid {accent}; }}
#footer {{ border-top: 1px solid {line}; }}
QLabel {{ color: {text}; background: transparent; }}
QLabel[role="title"] {{ font-size: {title}pt; font-weight: 600; }}
QLabel[role="heading"] {{ font-size: {heading}pt; font-weight: 600; }}
QLabel[role="strong"] {{ font-weight: 600; }}
QLabel[role="muted"] {{ color: {muted}; }}
QLabel[role="step"] {{ color: {muted}; padding: 7px 12px; border-radius: 6px; }}
QLabel[role="step"][current="true"] {{ color: {text}; background: {card}; font-weight: 600; }}
QFrame[role="card"] {{ background: {card}; border: 1px solid {line}; border-radius: 8px; }}
QFrame[tone="good"] {{ background: {good_tint}; border-color: {good}; }}
QFrame[tone="bad"] {{ background: {bad_tint}; border-color: {bad}; }}
QFrame[tone="warn"] {{ background: {warn_tint}; border-color: {warn}; }}
QPushButton, QTreeWidget, QPlainTextEdit, QLineEdit {{
    color: {text}; background: {card}; border: 1px solid {line}; border-radius: 6px; padding: 4px; outline: 0;
}}
QPushButton {{ padding: 8px 18px; }}
QPushButton#choice {{ min-width: 10em; }}
QPushButton:hover {{ border-color: {accent}; }}
QPushButton#primary {{ color: {on_accent}; background: {accent}; border-color: {accent}; font-weight: 600; }}
QPushButton:focus, QPushButton#primary:focus {{ border: 2px solid {text}; padding: 7px 17px; }}
QPushButton:disabled, QPushButton#primary:disabled {{ color: {muted}; background: {side}; border-color: {line}; }}
QPushButton#tool {{ color: {accent}; background: transparent; border-color: transparent; text-align: left; }}
QPushButton#tool, QPushButton#tool:focus {{ padding: 6px 12px; border-width: 1px; }}
QPushButton#tool:focus, QPushButton#tool:hover {{ border-color: {accent}; }}
QPushButton#tool:disabled {{ color: {muted}; }}
QPushButton#tool[current="true"] {{ color: {text}; background: {card}; font-weight: 600; }}
QToolButton {{ color: {accent}; border: 1px solid transparent; background: transparent; }}
QToolButton:focus {{ border-color: {accent}; border-radius: 4px; }}
QTreeWidget:focus, QPlainTextEdit:focus, QLineEdit:focus {{ border-color: {accent}; }}
QTreeWidget::item {{ padding: 4px 14px 4px 4px; }}
QTreeWidget::item:selected {{ color: {text}; background: {chosen}; }}
QHeaderView::section {{ color: {muted}; background: {card}; border: 0; padding: 2px 14px 2px 7px; }}
QScrollBar:vertical {{ background: transparent; width: 12px; }}
QScrollBar::handle:vertical {{ background: {muted}; border-radius: 3px; margin: 3px; min-height: 24px; }}
QScrollBar:horizontal {{ background: transparent; height: 12px; }}
QScrollBar::handle:horizontal {{ background: {muted}; border-radius: 3px; margin: 3px; min-width: 24px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; width: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QAbstractScrollArea::corner {{ border: 0; }}
QProgressBar {{ background: {line}; border: 0; border-radius: 4px; max-height: 8px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 4px; }}
"""


def colour(name: str) -> QColor:
    return QColor(_colours()[name])


def on_change(call: Callable[[], None]) -> None:
    application = QGuiApplication.instance()
    assert isinstance(application, QGuiApplication)
    application.paletteChanged.connect(call)


def style_sheet() -> str:
    desktop_font = QWidget().fontInfo()
    base = max(desktop_font.pointSizeF(), _SMALLEST_POINT_SIZE)
    sizes = {"base": base, "title": round(base * 1.8), "heading": round(base * 1.25)}
    return _SHEET.format(families=_families(desktop_font.family()), **sizes, **_colours())


def _families(own: str) -> str:
    """Return a style rule for the desktop's own font, followed by fonts for the characters that it lacks."""
    if not (fonts := _FONTS.get(current_language())):
        return ""
    names = ", ".join(f'"{name}"' for name in (own, *fonts))
    return f"font-family: {names};"


def _colours() -> dict[str, str]:
    """Choose by Qt's palette, which follows the desktop also where that does not say whether it is dark."""
    return _DARK if QGuiApplication.palette().window().color().lightness() < 128 else _LIGHT
