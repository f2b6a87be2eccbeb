"""A command whose `--covariates` takes several files, as a shell's `*.csv` gives them."""

from typing import Any

from typer.core import TyperCommand

MANY = "--covariates"


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The names after its first are covariates too, unless that would leave no input."""
        options = [each for each in self.params if each.param_type_name == "option"]
        valued = {name for each in options if not getattr(each, "is_flag", 0) for name in each.opts}
        spelt: list[str] = []
        option, has_input = "", False
        for before, word in zip(["", *args], args, strict=False):
            if before in valued:
                option = before
            elif word.startswith("-"):
                option = word.partition("=")[0]
            elif option == MANY:
                spelt.append(MANY)
            else:
                has_input = True
            spelt.append(word)
        return super().parse_args(ctx, spelt if has_input else args)
