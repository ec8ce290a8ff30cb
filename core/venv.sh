# Shared by ./run and ./run-tests, which set $root. When all is in place this starts one `uname`.

venv=$root/.venv
python=$venv/bin/python

fail() {
    echo "nova: $*" >&2
    exit 1
}

# Sets $text without starting `cat`.
slurp() {
    text=
    [ -f "$1" ] || return 0
    while IFS= read -r line || [ -n "$line" ]; do text="$text$line;"; done <"$1"
}

venv_fits() {
    # python.link names the very interpreter that made the venv, so an upgrade or a move shows.
    [ -x "$python" ] && [ "$python" -ef "$venv/python.link" ] || return 1
    slurp "$venv/nova.stamp"
    [ "$text" = "$wanted" ]
}

find_python() {
    for base in ${PYTHON:-python3 python3.15 python3.14 python3.13 python3.12 python3.11}; do
        # Before the version, since a newer Python would not help. Not `uname`: 32-bit Pi OS has a 64-bit kernel.
        [ "$("$base" -c 'import sys; print(sys.maxsize < 2**32)' 2>/dev/null)" != True ] ||
            fail "This is a 32-bit system, and Nova needs a 64-bit one. On a Raspberry Pi 3 or later, install the 64-bit Raspberry Pi OS."
        "$base" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "Nova needs Python 3.11 or newer. Install it, or name it: PYTHON=/path/to/python3 ./run"
}

make_venv() {
    find_python
    echo "Setting up .venv (once; about a minute)..." >&2
    # A venv that works stays until its successor does, so a failed download costs nothing.
    rm -rf "$venv.old"
    [ ! -e "$venv" ] || mv "$venv" "$venv.old"
    if ! "$base" -m venv "$venv" >&2; then
        undo_venv "Python could not make a venv. On Debian, Ubuntu or Raspberry Pi OS: sudo apt install python3-venv"
    elif ! pip_install --no-compile -r "$root/requirements.txt"; then
        undo_venv "The packages in requirements.txt could not be installed (see above). Check the network and run this again."
    fi
    rm -rf "$venv.old"
    slim_venv
    ln -s "$(readlink -f "$python")" "$venv/python.link"
    { echo "$machine" && cat "$root/requirements.txt"; } >"$venv/nova.stamp"
    offer_bubblewrap
}

# Bytecode for just what Nova imports, and none of the setuptools that Python 3.11 adds: a third less on disk.
slim_venv() {
    "$python" -m pip uninstall --quiet --yes setuptools >/dev/null 2>&1 || :
    PYTHONDONTWRITEBYTECODE= PYTHONPATH=$root "$python" -P -m terminal.preload </dev/null >&2 || :
}

undo_venv() {
    rm -rf "$venv"
    [ ! -e "$venv.old" ] || mv "$venv.old" "$venv"
    fail "$1"
}

pip_install() {
    "$python" -m pip install --quiet --disable-pip-version-check --only-binary :all: "$@" </dev/null >&2
}

offer_bubblewrap() {
    ! command -v bwrap >/dev/null || return 0
    if command -v dnf >/dev/null; then install="dnf install -y bubblewrap"
    elif command -v apt-get >/dev/null; then install="apt-get install -y bubblewrap"
    else return 0
    fi
    [ "$(id -u)" = 0 ] || install="sudo $install"
    [ -t 0 ] || return 0
    printf 'Nova confines tools with bubblewrap, which is missing. Run `%s`? [y/N] ' "$install" >&2
    read -r answer || return 0
    case $answer in [yY]*) $install >&2 || echo "That failed; Nova starts without its sandbox." >&2 ;; esac
}

ensure_venv() {
    machine="$(uname -m) ${PYTHON:-}"
    slurp "$root/requirements.txt"
    wanted="$machine;$text"
    venv_fits && return
    [ -w "$root" ] || fail "$root is read-only, so .venv cannot be made. Copy Nova to a folder of your own."
    # Two first runs at once take turns.
    exec 9<"$root/requirements.txt"
    ! command -v flock >/dev/null || flock 9
    venv_fits || make_venv
    exec 9<&-
}

ensure_installed() {
    cmp -s "$1" "$venv/$2" && return
    echo "Installing $1..." >&2
    pip_install -r "$1" || fail "The packages in $1 could not be installed (see above). Check the network and run this again."
    cp "$1" "$venv/$2"
}
