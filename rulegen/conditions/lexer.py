"""Tokenizer for one line of rule text: bare words, JSON strings and punctuation."""

import json
import re

from rulegen.errors import InputError

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[<>!]=|[^\s"<>!={},]+|\S')
_PUNCTUATION = frozenset('"<>!={},')


class TokenStream:
    """The unconsumed tokens of one line. Keywords match case-insensitively."""

    def __init__(self, text: str) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)

    def peek_token(self, offset: int = 0) -> str:
        """Return the token at `offset` without consuming it; an empty string past the end."""
        return self._tokens[offset] if offset < len(self._tokens) else ""

    def accept_phrase(self, *phrases: str) -> str | None:
        """Consume and return the first of `phrases` that matches the next tokens, or None."""
        for phrase in phrases:
            words = phrase.lower().split()
            if [token.lower() for token in self._tokens[: len(words)]] == words:
                del self._tokens[: len(words)]
                return phrase
        return None

    def expect_phrase(self, *phrases: str) -> str:
        """Consume and return one of `phrases`; raise `InputError` if none matches."""
        if (phrase := self.accept_phrase(*phrases)) is None:
            raise self._make_syntax_error(" or ".join(map(repr, phrases)))
        return phrase

    def expect_end(self) -> None:
        """Raise `InputError` if any token remains."""
        if self._tokens:
            raise self._make_syntax_error("the end of the line")

    def read_value(self) -> str:
        """Consume a name or a value, and return it unquoted."""
        if not self._tokens or self._tokens[0] in _PUNCTUATION:
            raise self._make_syntax_error("a name or a value (with any quote closed)")
        token = self._tokens.pop(0)
        return json.loads(token) if token.startswith('"') else token

    def read_values(self) -> list[str]:
        """Consume and return a comma-separated list of values."""
        values = [self.read_value()]
        while self.accept_phrase(","):
            values.append(self.read_value())
        return values

    def _make_syntax_error(self, expected: str) -> InputError:
        actual = repr(self._tokens[0]) if self._tokens else "the end of the line"
        return InputError(f"expected {expected}, got {actual}")
