"""Finds credentials whose values we do not know: by the words around them, or by their shape.

Logged commands are replayed, so a variable, a path or a piece of source code must not be taken for one.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from string import ascii_letters, digits
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

Extent = tuple[int, int]

# Shorter words are not looked up by shape.
SHORTEST_TOKEN = 20
# Below these, a value is more often a setting, as in EOS_TOKEN=2, or a test's password in source code.
SHORTEST_DECLARED, SHORTEST_IN_CODE = 4, 8
REREAD_CHARACTERS = 200

_NOUN = r"token|secret|pass(?:word|wd|phrase)|credentials?|(?:api|access|secret|private|account)[_-]?key"
_VAGUE_NOUN = r"key|auth(?:orization)?|pass|pwd|pat|bearer|sig(?:nature)?"
_SECRET_NAME = re.compile(rf"(?:{_NOUN}|_pass|_pwd)$", re.IGNORECASE)
_VAGUE_NAME = re.compile(rf"(?:^|_)(?:{_NOUN}|{_VAGUE_NOUN})(?:_|$)", re.IGNORECASE)

# These patterns read text in lower case, which is several times as fast as ignoring case.
_HINT = re.compile(
    rb"token|secret|pass|credential|key|auth|pwd|_pat|sig|bearer|://|curl|mysql|login|redis-cli|cookie"
)
_VALUE = (
    r"""(?:(?P<quote>\\?["'])(?P<quoted>[^\s,;)|+"'\\][^\n]{0,4000}?)(?:(?P=quote)|$)"""
    r"""|(?P<bare>[^\s"'`;&|<>(){}\[\],\\=][^\s"'`;&|<>(){}\[\],\\]{0,4000}))"""
)
_NAMED = re.compile(
    rf"""(?:(?P<noun>{_NOUN})|{_VAGUE_NOUN})(?P<sign>(?:\\?["']\]?)? ?[=:] ?| +){_VALUE}""".encode()
)
_NAME_START = re.compile(r"[\w-]*$")
_WORD = rb"""["']?([^\s"'`;&|)]+)"""
_IN_POSITION = [
    (hint, re.compile(pattern))
    for hint, pattern in [
        (b"://", rb"""://[^\s/:@"']*:([^\s/"'`]+)@"""),
        (b"://", rb"://((?=[a-z_-]{0,40}\d)[\w-]{20,})@"),
        (b"authorization", rb"""authorization[\\"'\]]* ?[:=] ?[\\"']*(?:bearer|basic|token) ([\w.~+/=-]+)"""),
        (b"bearer", rb"bearer ((?=[a-z._-]{0,40}\d)[\w.~+/=-]{16,})"),
        (b"cookie: ", rb"""cookie: ([\w.-]+=[^"'\n$`{]{8,4000})"""),
        (b"curl", rb"""curl [^\n|;]{0,500}?(?<= )(?:-u ?|--user[ =])["']?[^\s:"']*:([^\s"'`;&|)]+)"""),
        (b"sshpass", rb"sshpass -p ?" + _WORD),
        (b"mysql", rb"mysql\w* [^\n|;&]{0,200}?(?<= )-p(?!(?:\d{1,5}|rint0?|rune|ath|erm)\b)" + _WORD),
        (b"redis-cli", rb"redis-cli [^\n|;&]{0,200}?(?<= )-a " + _WORD),
        (b" login", rb"(?:docker|podman|helm registry|oras|skopeo) login [^\n|;&]{0,200}?(?<= )-p " + _WORD),
        (b" login", rb" login ((?=[a-z_-]{0,40}\d)[\w-]{20,})(?![\w./@-])"),
        (b"--password-stdin", rb"echo (?:-n )?" + _WORD + rb"""["']? ?\| ?[^\n|;&]{0,200}--password-stdin"""),
    ]
]
# There, a slash ends a value.
_IN_SED = re.compile(r"""(?<![^\s"';])s/(?:[^/\n]*/)?[^/\n]*\Z""")
_KEY_BLOCK = re.compile(r"-----(?:BEGIN|END) [A-Z ]*PRIVATE KEY")
_KEY_LINE = re.compile(r"(?:(?<=\\n)|(?<![\w+/\\]))(?:[\w+/]{40,}=*|[\w+/]+=*(?=(?:\s|\\n)+-----END))")

# Kingfisher lacks some of these, and passes over the others unless they are whole and paired.
_PREFIXED = re.compile(
    r"(?<![^\W_n])(?:(?:dtn|e2b|envtax|hf|gh[opsur])_[A-Za-z0-9]{20,}|envtax-key-[0-9a-f]+"
    r"|(?:(?<!n)|(?<=\\n))(?:(?:sk-|github_pat_)[\w-]{20,}|a[ks]-[A-Za-z0-9]{22}\b)"
    r"|A[KS]IA[A-Z0-9]{16}\b)"
)
_WORD_CHARACTERS = bytes(ord("w" if chr(n) in f"{ascii_letters}{digits}_-" else " ") for n in range(256))
_LONG_WORD = re.compile(rb"w" * SHORTEST_TOKEN + rb"+")
# Letters and digits in an order that names, digests and UUIDs seldom have.
_RANDOM = re.compile(
    r"[a-z][A-Z]{2}[a-z\d]|[A-Z]\d+[A-Za-z]|[a-z]\d+[A-Z][A-Z\d]|(?:[a-z][A-Z]){2}|[a-z]\d+[A-Z][a-z][A-Z\d]"
    r"|[A-Z]{2}[a-z][A-Z\d]|[_g-z][a-f\d]{24}|[g-z]\d+[g-z]+\d"
)
_AWS_SECRET = re.compile(r"(?<![\w+/.-])[A-Za-z\d+/]{40}(?![\w+/=-])")
# One of AWS's keys in 64 starts with a slash.
_SETTING = re.compile(r"(?![A-Za-z\d+/]{40}$)[.~]{0,2}/|(?i:true|false|none|null)$")
_NOT_A_VALUE = re.compile(rf"[$`{{<(\[*-]|%[(s]|\w+://|{_SETTING.pattern}")


def credential_places(text: str, is_option: bool = False) -> list[Extent]:
    """The start and end of each, in no order. An option has no source code, so any named value counts."""
    # A job has millions of commands, and nearly all of them must get no further than these two tests.
    plain = text.encode("ascii", "replace")
    lowered, words = plain.lower(), plain.translate(_WORD_CHARACTERS)
    places = list(_by_context(text, lowered, is_option)) if _HINT.search(lowered) else []
    if _LONG_WORD.search(words):
        places += _by_shape(text, words, places)
    return places


def unnamed_key_places(text: str) -> list[Extent]:
    """AWS's secret keys, which have no prefix. In a command, such a word may be data that it needs."""
    words = _AWS_SECRET.finditer(text)
    return [word.span() for word in words if len(_RANDOM.findall(word[0])) >= 2 and not word[0].islower()]


def credentials_in_environment(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        is_declared = _SECRET_NAME.search(name) and len(value) >= SHORTEST_DECLARED
        if (is_declared and not _SETTING.match(value)) or (_VAGUE_NAME.search(name) and _may_be_key(value)):
            yield value
        else:  # such as the password in a proxy's address
            lowered = value.encode("ascii", "replace").lower()
            yield from (value[start:end] for start, end in _by_context(value, lowered))


def _by_context(text: str, lowered: bytes, is_option: bool = False) -> Iterator[Extent]:
    position = 0
    while named := _NAMED.search(lowered, position):
        start, end = named.span("quoted" if named["quote"] else "bare")
        if _IN_SED.search(text, max(0, start - REREAD_CHARACTERS), start):
            end = start + len(text[start:end].partition("/")[0])
        if is_secret := _names_a_secret(text, named, text[start:end], is_option):
            yield start, end
        # Another name may lie within this value, but to read a long word again for each would be slow.
        position = end if is_secret else start if named["quote"] else max(start, end - REREAD_CHARACTERS)
    for hint, pattern in _IN_POSITION:
        if hint in lowered:
            yield from (
                found.span(1)
                for found in pattern.finditer(lowered)
                if not _NOT_A_VALUE.match(text[found.start(1) : found.end(1)])
            )
    if b"private key" in lowered and _KEY_BLOCK.search(text):
        yield from (line.span() for line in _KEY_LINE.finditer(text))


def _names_a_secret(text: str, named: re.Match[bytes], value: str, is_option: bool) -> bool:
    if _NOT_A_VALUE.match(value):
        return False
    lead = _NAME_START.search(text[max(0, named.start() - 60) : named.start()])
    name = (lead[0] if lead else "") + text[named.start() : named.start("sign")]
    sign, is_flag = named["sign"], name.startswith("--")
    if is_flag and (name.startswith("--no-") or text.endswith(f"-- {name}", 0, named.start("sign"))):
        return False
    is_code = not named["quote"] and text[named.end() : named.end() + 1] in ("(", "[", ")", ",")
    if sign.isspace() and not is_flag:
        return bool(named["noun"]) and _is_token(value) and not is_code
    if not _SECRET_NAME.search(name):
        # Alone, a word such as "key" more often names a digest or an entry in a table.
        is_qualified = _VAGUE_NAME.search(name.replace("-", "_")) and name.lower() != "key"
        if is_option and is_flag and _VAGUE_NAME.search(name.replace("-", "_")):
            return _may_be_key(value)
        return _is_token(value) and bool(is_qualified or _RANDOM.search(value))
    if (is_option or is_flag or (name.isupper() and sign == b"=")) and not is_code:
        return len(value) >= SHORTEST_DECLARED
    if named["quote"] or (sign != b" = " and not is_code):
        return (len(value) >= SHORTEST_IN_CODE and _has_digits_and_letters(value)) or _is_token(value)
    return _is_token(value) and bool(_RANDOM.search(value) or value.isalnum())


def _has_digits_and_letters(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value)) and " " not in value


def _may_be_key(value: str) -> bool:
    """Enough where a vague name was chosen by whoever runs envtax, and not by a model writing code."""
    is_one_word = re.fullmatch(r"[\w+/=~%-]{12,}", value) and not _NOT_A_VALUE.match(value)
    return bool(is_one_word and _has_digits_and_letters(value)) or _is_token(value)


def _is_token(value: str) -> bool:
    is_one_word = re.fullmatch(r"[\w+/=.~%-]{16,}", value) and not _NOT_A_VALUE.match(value)
    return bool(is_one_word and (_RANDOM.search(value) or re.search(r"[a-z](?:\d+[a-z-]+){2}\d", value)))


def _by_shape(text: str, words: bytes, known: list[Extent]) -> Iterator[Extent]:
    needs_scan = False
    for word in _LONG_WORD.finditer(words):
        start, end = word.span()
        if prefixed := _PREFIXED.search(text, start, end):
            yield prefixed.span()
        elif not needs_scan and _RANDOM.search(text, start, end):
            needs_scan = not any(first < end <= last for first, last in known)
    if needs_scan:
        for finding in _scanner().scan(text.encode(errors="replace")):
            if finding.visible and len(finding.secret) >= SHORTEST_TOKEN:
                yield from (found.span() for found in re.finditer(re.escape(finding.secret), text))


@cache
def _scanner() -> "Scanner":
    """Kingfisher's rules for several hundred services. They take 0.4 s to load, so few processes should."""
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)
