"""The string formats, as patterns. Each follows its standard, narrowed to what parsers such as pydantic's accept."""

import functools
from typing import NamedTuple

from grammars.automata.pattern import Pattern


class Format(NamedTuple):
    hint: str  # how to write it, for the prompt
    pattern: str


_HEX = "[0-9a-fA-F]"

_FOURS = "(0[48]|[2468][048]|[13579][26])"
_MONTH_AND_DAY = r"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_DATE = rf"((?!0000)\d{{4}}-{_MONTH_AND_DAY}|(\d\d{_FOURS}|{_FOURS}00)-02-29)"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_CLOCK}:[0-5]\d(\.\d{{1,9}})?([Zz]|[+-]{_CLOCK})"
_N = r"\d{1,5}"
_SPAN_OF_TIME = f"T({_N}H({_N}M({_N}S)?)?|{_N}M({_N}S)?|{_N}S)"
_DURATION = f"P(({_N}Y({_N}M({_N}D)?)?|{_N}M({_N}D)?|{_N}D)({_SPAN_OF_TIME})?|{_SPAN_OF_TIME}|{_N}W)"

_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(\.{_OCTET}){{3}}"


def _ipv6(*, ipv4_tail: bool) -> str:
    """Eight groups, or at most seven around one `::`. The last two may be written as an IPv4 address."""
    group = f"{_HEX}{{1,4}}"
    forms = [f"({group}:){{7}}{group}"] + [f"({group}:){{6}}{_IPV4}"] * ipv4_tail
    for before in range(8):
        tails = [f"({group}:){{0,{6 - before}}}{group}"] if before < 7 else []
        tails += [f"({group}:){{0,{5 - before}}}{_IPV4}"] if ipv4_tail and before < 6 else []
        forms.append((f"({group}:){{{before}}}" if before else ":") + f":({'|'.join([*tails, ''])})")
    return f"({'|'.join(forms)})"


# At most 63 characters for the first label, and 63 for all the rest, satisfies every DNS limit while the DFA keeps only
# one count at a time. Single hyphens rule out `xn--`, whose Punycode no pattern can check.
_LABEL = "[A-Za-z0-9]+(-[A-Za-z0-9]+)*"
_FIRST_LABEL = r"(?=[^.]{1,63}(\.|$))" + _LABEL
_OTHER_LABELS = rf"\.(?=.{{1,63}}$){_LABEL}(\.{_LABEL})*"
_HOSTNAME = f"{_FIRST_LABEL}({_OTHER_LABELS})?"
_ATOM = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_EMAIL = rf"(?=[^@]{{1,64}}@){_ATOM}(\.{_ATOM})*@{_FIRST_LABEL}{_OTHER_LABELS}(?<=[A-Za-z])"

_PORT = r"(\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_BEYOND_ASCII = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U00010000-\U0001fffd\U00020000-\U0002fffd"


def _uri(*, wide: bool, relative: bool) -> str:
    """RFC 3986, or 3987 if `wide`, limited to the hosts and ports that a WHATWG URL parser also accepts."""
    letters = "A-Za-z" + _BEYOND_ASCII * wide

    def char(others: str) -> str:
        return rf"([{letters}0-9._~!$&'()*+,;={others}-]|%{_HEX}{_HEX})"

    # Such a parser takes a last label like 12 or 0x1f for part of an IPv4 address.
    label = rf"(?![Xx][Nn]--)[{letters}0-9_~-]+"
    name = rf"({label}\.)*(?!(\d+|0[Xx]{_HEX}*)([.:/?#]|$)){label}\.?"
    host = rf"({name}|{_IPV4}|\[{_ipv6(ipv4_tail=False)}\])"
    path = f"(/{char(':@')}*)*"
    authority = f"//({char(':')}*@)?{host}(:{_PORT})?{path}"
    forms = [
        f"(?i:file):(//{host}?)?/(?!/){char(':@/')}*",
        f"(?!(?i:file):)[A-Za-z][A-Za-z0-9+.-]*:{authority}",
        f"(?!(?i:https?|wss?|ftp|file):)[A-Za-z][A-Za-z0-9+.-]*:(///|(?!//)){char(':@/')}*",
    ]
    forms += [authority, f"(?!//){char('@')}*{path}"] * relative
    return rf"({'|'.join(forms)})(\?{char(':@/?')}*)?(#{char(':@/?')}*)?"


def _uuid(version: str = _HEX, variant: str = _HEX) -> str:
    return f"{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}-{variant}{_HEX}{{3}}-{_HEX}{{12}}"


_POINTER = "(/([^/~]|~[01])*)*"
_VARIABLE = rf"(\w|%{_HEX}{_HEX})(\.?(\w|%{_HEX}{_HEX}))*(:[1-9]\d{{0,3}}|\*)?"
_TEMPLATE = rf"([!#$&(-;=?-\[\]_a-z~{_BEYOND_ASCII}]|%{_HEX}{_HEX}|\{{[+#./;?&]?{_VARIABLE}(,{_VARIABLE})*\}})*"
_URL = "https://host/path"

FORMATS = {
    "date": Format("YYYY-MM-DD", _DATE),
    "time": Format("hh:mm:ssZ or hh:mm:ss+hh:mm", _TIME),
    "date-time": Format("YYYY-MM-DDThh:mm:ssZ or YYYY-MM-DDThh:mm:ss+hh:mm", f"{_DATE}[Tt]{_TIME}"),
    "duration": Format("ISO 8601, such as P3D or PT1H30M", _DURATION),
    "email": Format("name@host.tld", _EMAIL),
    "idn-email": Format("name@host.tld", _EMAIL),
    "hostname": Format("host.tld", _HOSTNAME),
    "idn-hostname": Format("host.tld", _HOSTNAME),
    "ipv4": Format("four numbers with dots, such as 192.0.2.1", _IPV4),
    "ipv6": Format("hex groups with colons, such as 2001:db8::1", _ipv6(ipv4_tail=True)),
    "ipvanyaddress": Format("an IPv4 or IPv6 address", f"{_IPV4}|{_ipv6(ipv4_tail=True)}"),
    "uri": Format(_URL, _uri(wide=False, relative=False)),
    "uri-reference": Format(f"{_URL} or /path", _uri(wide=False, relative=True)),
    "iri": Format(_URL, _uri(wide=True, relative=False)),
    "iri-reference": Format(f"{_URL} or /path", _uri(wide=True, relative=True)),
    "uri-template": Format("https://host/{name}", _TEMPLATE),
    "json-pointer": Format("/key/0", _POINTER),
    "relative-json-pointer": Format("1/key", rf"(0|[1-9]\d*)(#|{_POINTER})"),
    "uuid": Format("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx in hex", _uuid()),
    **{
        f"uuid{version}": Format(f"xxxxxxxx-xxxx-{version}xxx-axxx-xxxxxxxxxxxx in hex", _uuid(version, "[89abAB]"))
        for version in "1345678"
    },
}

#: The one standard format that is not a regular language, so it is checked afterwards.
REGEX_FORMAT = "regex"

FORMAT_HINTS = {name: known.hint for name, known in FORMATS.items()} | {REGEX_FORMAT: "a regular expression"}


@functools.cache
def format_pattern(name: str) -> Pattern:
    return Pattern(FORMATS[name].pattern, whole=True)
