"""A message of Windows gives the same answer in each of its languages, and in that language's code page."""
# ruff: noqa: RUF001

import pytest

from tests.support.logs import answer, explained, problems

TORCH = (
    'OSError: {} Error loading "C:\\env\\Lib\\site-packages\\torch\\lib\\cudnn_cnn64_9.dll" or one of its dependencies.'
)
ENGLISH = (
    "The specified module could not be found.",
    "The specified procedure could not be found.",
    "The paging file is too small for this operation to complete.",
    "'nvcc' is not recognized as an internal or external command",
)
TRANSLATED = {
    "gbk": ("找不到指定的模块。", "找不到指定的程序。", "页面文件太小，无法完成操作。", "无法将“nvcc”项识别为 cmdlet"),
    "cp950": (
        "找不到指定的模組。",
        "找不到指定的程序。",
        "分頁檔太小，無法完成操作。",
        "無法辨識 'nvcc' 詞彙是否為 Cmdlet",
    ),
    "cp932": (
        "指定されたモジュールが見つかりません。",
        "指定されたプロシージャが見つかりません。",
        "ページング ファイルが小さすぎるため、この操作を完了できません。",
        "'nvcc' は、内部コマンドまたは外部コマンド、",
    ),
    "cp949": (
        "지정된 모듈을 찾을 수 없습니다.",
        "지정된 프로시저를 찾을 수 없습니다.",
        "이 작업을 완료하기 위한 페이징 파일이 너무 작습니다.",
        "'nvcc'은(는) 내부 또는 외부 명령, 실행할 수 있는 프로그램, 또는",
    ),
    "cp1252": (
        "Le module spécifié est introuvable.",
        "No se encontró el proceso especificado.",
        "O arquivo de paginação é muito pequeno para que esta operação seja concluída.",
        '"nvcc" non è riconosciuto come comando interno o esterno',
    ),
    "cp866": (
        "Не найден указанный модуль.",
        "Не найдена указанная процедура.",
        "Файл подкачки слишком мал для завершения операции.",
        '"nvcc" не является внутренней или внешней командой',
    ),
    "cp1250": (
        "Nie można odnaleźć określonego modułu.",
        "Nie można odnaleźć określonej procedury.",
        "Plik stronicowania jest za mały do ukończenia tej operacji.",
        "Nazwa 'nvcc' nie jest rozpoznawana jako polecenie",
    ),
    "cp1254": (
        "Belirtilen modül bulunamadı.",
        "Belirtilen yordam bulunamadı.",
        "Bu işlemin tamamlanması için disk belleği dosyası çok küçük.",
        "'nvcc' iç ya da dış komut",
    ),
}


def logs_of(messages):
    return [*map(TORCH.format, messages[:-1]), f"C:\\work> nvcc -V\n{messages[-1]}"]


def test_the_english_messages_have_different_causes():
    causes = [problems(explained(log))[0] for log in logs_of(ENGLISH)]
    assert causes == ["system-dependency-missing", "cuda-library-conflict", "out-of-memory", "compiler-tools-missing"]


@pytest.mark.parametrize("code_page", TRANSLATED)
def test_a_translation_gives_the_english_answer(code_page):
    wanted = [answer(log) for log in logs_of(ENGLISH)]
    for encoding in ("utf-8", code_page):
        assert [answer(log.encode(encoding)) for log in logs_of(TRANSLATED[code_page])] == wanted, encoding
