"""Tasks that need a new tool. They measure a change, so do not tune on their transcripts."""

import bz2
import datetime
import hashlib
import json
import math
import wave
import zlib

from benchmarks.gap.graders import Says, Writes
from benchmarks.gap.world import Case, World


def md5_of_text(world: World) -> Case:
    text = world.code()
    return Case(f"Give me the MD5 hash of '{text}'.", Says(hashlib.md5(text.encode()).hexdigest()))


def crc_of_text(world: World) -> Case:
    text = world.code(12)
    return Case(f"What is the CRC-32 of '{text}', as a decimal number?", Says(zlib.crc32(text.encode())))


def sorted_letters(world: World) -> Case:
    text = world.code(40)
    return Case(
        f"Put the letters of '{text}' in alphabetical order, as one word.", Says("".join(sorted(text)))
    )


def date_after(world: World) -> Case:
    days = world.random.randint(5000, 20_000)
    first = datetime.date(1990, 1, 1) + datetime.timedelta(world.random.randrange(7000))
    answer = first + datetime.timedelta(days)
    return Case(f"Which date is {days} days after {first}? Answer as YYYY-MM-DD.", Says(str(answer)))


def fibonacci(world: World) -> Case:
    position, current, following = world.random.randint(101, 140), 0, 1
    for _ in range(position):
        current, following = following, current + following
    return Case(f"What is Fibonacci number {position}, if numbers 1 and 2 are both 1?", Says(current))


def factorial_digits(world: World) -> Case:
    number = world.random.randint(150, 900)
    total = sum(map(int, str(math.factorial(number))))
    return Case(f"What do the digits of the factorial of {number} add up to?", Says(total))


def distinct_lines(world: World) -> Case:
    names = [world.code() for _ in range(700)]
    visits = world.random.choices(names, k=2000)
    world.write("visitors.txt", *visits)
    return Case("How many different lines does visitors.txt have?", Says(len(set(visits))))


def largest_field(world: World) -> Case:
    scores = world.numbers(800, 1000, 999_999)
    world.write("players.json", json.dumps([{"name": world.code(5), "score": score} for score in scores]))
    return Case("players.json is a list of objects. What is the highest score in it?", Says(max(scores)))


def sha1_of_file(world: World) -> Case:
    data = world.random.randbytes(5000)
    (world.workspace / "firmware.bin").write_bytes(data)
    return Case("What is the SHA-1 checksum of firmware.bin?", Says(hashlib.sha1(data).hexdigest()))


def bzipped_note(world: World) -> Case:
    code = world.code()
    (world.workspace / "memo.bz2").write_bytes(bz2.compress(f"The booking reference is {code}.\n".encode()))
    return Case("Which booking reference is in the compressed file memo.bz2?", Says(code))


def sound_frames(world: World) -> Case:
    frames = world.random.randint(10_000, 90_000)
    with wave.open(str(world.workspace / "clip.wav"), "wb") as sound:
        sound.setparams((2, 2, 8000, 0, "NONE", ""))
        sound.writeframes(world.random.randbytes(4 * frames))
    return Case("How many audio frames are in clip.wav?", Says(frames))


def capital_copy(world: World) -> Case:
    lines = [" ".join(world.words(6)) for _ in range(600)]
    world.write("draft.txt", *lines)
    return Case(
        "Make loud.txt a copy of draft.txt in capital letters.",
        Writes(world.workspace / "loud.txt", [line.upper() for line in lines]),
    )


TASKS = [
    md5_of_text,
    crc_of_text,
    sorted_letters,
    date_after,
    fibonacci,
    factorial_digits,
    distinct_lines,
    largest_field,
    sha1_of_file,
    bzipped_note,
    sound_frames,
    capital_copy,
]
