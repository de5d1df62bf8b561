"""Copying shipped prompts to a folder of the user's."""

from collections.abc import Sequence
from pathlib import Path

from memorist.domain.errors import InvalidInputError
from memorist.prompts.loading import shipped_cases, shipped_text


def eject_files(
    agents: Sequence[str], folder: Path, *, with_cases: bool, force: bool
) -> list[Path]:
    """Without `force`, one file in the way stops them all."""
    folder = folder.expanduser()
    texts = {f"{agent}.txt": shipped_text(agent) for agent in agents}
    if with_cases:
        files = filter(Path.exists, map(shipped_cases, agents))
        texts |= {file.name: file.read_text(encoding="utf-8") for file in files}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Router.TXT is an override too, so a second file must not appear beside it.
        taken = {path.name.lower(): path for path in sorted(folder.iterdir())}
        if not force and (clashes := [str(taken[name]) for name in texts if name in taken]):
            raise InvalidInputError(
                f"Nothing was copied, since it would overwrite {', '.join(clashes)}. Name other "
                "agents or another folder, or pass --force."
            )
        paths = {taken.get(name, folder / name): text for name, text in texts.items()}
        for path, text in paths.items():
            with path.open("w" if force else "x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise InvalidInputError(
            f"Cannot write to {error.filename or folder}: {error.strerror}. Give --to a folder "
            "that you can write to."
        ) from error
    return list(paths)
