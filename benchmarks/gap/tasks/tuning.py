"""Tasks that need a new tool. Read their transcripts to improve prompts and repair."""

import base64
import datetime
import gzip
import hashlib
import json
import math
import sqlite3
import zipfile
from contextlib import closing

from benchmarks.gap.graders import Says, Writes
from benchmarks.gap.world import Case, World


def sha256_of_text(world: World) -> Case:
    text = world.code()
    digest = hashlib.sha256(text.encode()).hexdigest()
    return Case(f"What is the SHA-256 hex digest of the text '{text}'?", Says(digest))


def base64_of_text(world: World) -> Case:
    text = world.code(21)
    return Case(f"Encode '{text}' as Base64.", Says(base64.b64encode(text.encode()).decode(), any_case=False))


def reversed_text(world: World) -> Case:
    text = world.code(24)
    return Case(f"Write '{text}' backwards.", Says(text[::-1]))


def days_between(world: World) -> Case:
    days = world.random.randint(5000, 20_000)
    first = datetime.date(1950, 1, 1) + datetime.timedelta(world.random.randrange(7000))
    return Case(f"How many days are there from {first} to {first + datetime.timedelta(days)}?", Says(days))


def primes_below(world: World) -> Case:
    limit = world.random.randint(20_000, 60_000)
    count = sum(all(n % d for d in range(2, math.isqrt(n) + 1)) for n in range(2, limit))
    return Case(f"How many prime numbers are below {limit}?", Says(count))


def number_in_hex(world: World) -> Case:
    number = world.random.randrange(10**13, 10**14)
    return Case(f"What is {number} in hexadecimal?", Says(f"{number:x}"))


def column_sum(world: World) -> Case:
    amounts = world.numbers(900)
    world.write("sales.csv", "item,amount", *(f"{world.code(5)},{amount}" for amount in amounts))
    return Case("What is the total of the amount column in sales.csv?", Says(sum(amounts)))


def word_count(world: World) -> Case:
    lines = [world.words(10) for _ in range(600)]
    world.write("story.txt", *map(" ".join, lines))
    count = sum(line.count("heron") for line in lines)
    return Case("How many times does the word heron occur in story.txt?", Says(count))


def gzipped_note(world: World) -> Case:
    code = world.code()
    (world.workspace / "note.txt.gz").write_bytes(gzip.compress(f"The door code is {code}.\n".encode() * 3))
    return Case("What is the door code in note.txt.gz?", Says(code))


def zip_members(world: World) -> Case:
    count = world.random.randint(150, 400)
    with zipfile.ZipFile(world.workspace / "photos.zip", "w") as archive:
        for number in range(count):
            archive.writestr(f"{world.code()}{number}.jpg", world.code())
    return Case("How many files are in photos.zip?", Says(count))


def table_rows(world: World) -> Case:
    rows = [(price,) for price in world.numbers(world.random.randint(1000, 3000))]
    with closing(sqlite3.connect(world.workspace / "shop.db")) as database, database:
        database.execute("create table orders (price)")
        database.executemany("insert into orders values (?)", rows)
    return Case("How many rows has the table orders in the SQLite file shop.db?", Says(len(rows)))


def sorted_list(world: World) -> Case:
    numbers = world.numbers(1500)
    world.write("numbers.json", json.dumps(numbers))
    return Case(
        "Sort the list in numbers.json, smallest first, into sorted.txt, one number a line.",
        Writes(world.workspace / "sorted.txt", list(map(str, sorted(numbers)))),
    )


TASKS = [
    sha256_of_text,
    base64_of_text,
    reversed_text,
    days_between,
    primes_below,
    number_in_hex,
    column_sum,
    word_count,
    gzipped_note,
    zip_members,
    table_rows,
    sorted_list,
]
