"""A step's outcome, in words."""

from gpuenv_gui.gputest.child import Ending
from gpuenv_gui.host.worker import Answer
from gpuenv_gui.model.sensors import brake_sentences
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph, size_text

OPERATIONS = ("training", "random", "one_hot", "lstm", "modulo", "compiled")


def operation_name(check: str) -> Text:
    return {
        "start": msg("starting"),
        "product": msg("a matrix product"),
        "convolution": msg("a convolution"),
        "training": msg("training"),
        "random": msg("random numbers"),
        "one_hot": msg("one_hot"),
        "lstm": msg("an LSTM"),
        "modulo": msg("an integer modulo"),
        "compiled": msg("a function compiled at run time"),
        "attention": msg("an attention"),
        "boxes": msg("the suppression of overlapping boxes"),
        "graph": msg("an operation on a graph"),
        "model": msg("a small model"),
        "normalisation": msg("a normalisation"),
        "quantisation": msg("a quantisation round trip"),
        "tree": msg("a decision tree"),
    }[check]


def success(answer: Answer) -> Text:
    if answer["check"] == "driver":
        return msg("CUDA gave a context.")
    if answer["check"] == "memory":
        sizes = {name: size_text(number) for name, number in answer["figures"].items()}
        return msg(
            "{bytes} came back unchanged, at {to_gpu_per_second}/s there and {from_gpu_per_second}/s back.", **sizes
        )
    return msg("The answer matches the CPU's.")


def framework_success(not_offered: list[str], preloaded_by: str | None) -> Text:
    left_out = [msg("Not offered by this framework: {name}.", name=operation_name(check)) for check in not_offered]
    sentences = [msg("The loss fell, and every answer was right.")]
    if preloaded_by:
        sentences.append(msg("The test ran “{code}” first, and your program must do the same.", code=preloaded_by))
    return paragraph([*sentences, *left_out])


def package_success(operation: str) -> Text:
    return msg("It gave the right answer on the GPU for {operation}.", operation=operation_name(operation))


def package_failure(ending: Ending) -> Text:
    stage = msg("It loads, but could not compute.") if ending.check == "compute" else msg("It did not load.")
    return paragraph([stage, failure(ending)])


def after_a_failure() -> Text:
    return msg("Not run, because an earlier step failed.")


def endurance(answer: Answer) -> Text:
    figures = answer["figures"]
    sentences = [
        nmsg(
            "{count} launch in {seconds} s gave the right answer.",
            "{count} launches in {seconds} s all gave the right answer.",
            figures["launches"],
            seconds=round(figures["seconds"]),
        )
    ]
    if answer["too_hot"]:
        stopped = msg("Stopped at {celsius} °C, which is close to this GPU's limit.", celsius=figures["celsius"])
        sentences = [stopped, *sentences] if figures["launches"] else [stopped]
    elif "celsius" in figures:
        sentences.append(msg("The temperature reached {celsius} °C.", celsius=figures["celsius"]))
    else:
        sentences.append(msg("The temperature can't be read, so only the GPU's own protection guards it."))
    return paragraph([*sentences, *brake_sentences(answer["brakes"])])


def place_of_failure(check: str) -> Text:
    return msg("It did not start.") if check == "start" else msg("It failed at {name}.", name=operation_name(check))


def failure(ending: Ending) -> Text:
    error, message = ending.answer.get("error"), " ".join(ending.answer.get("message", "").split())[:300]
    if error is None:
        return msg("The test's process gave no result: {reason}.", reason=ending.outcome.problem)
    if ending.check == "driver" and error == "OSError":
        return msg("No NVIDIA driver could be loaded.")
    if error == "NoDevice" and not message:
        return msg("No GPU is listed, so this would have run on the CPU.")
    return {
        "WrongAnswer": msg("The GPU returned a wrong answer ({message}).", message=message),
        "NothingWritten": msg("The GPU reported success, but wrote no answer."),
        "WrongDevice": msg("It ran on {device} instead of the GPU.", device=message),
    }.get(error) or msg("It stopped with “{message}”.", message=message or error)


def compiling_notice(framework: str) -> Text:
    return msg(
        "{framework} has no machine code for this GPU, so the driver compiles its PTX first. That can take half an "
        "hour, and is not a hang.",
        framework=framework,
    )
