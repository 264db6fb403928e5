"""Seeded numerical loop nests in C and Fortran: conditions, reductions, short inner loops and helpers.

A program prints the bits of all that its kernels have computed."""
import collections
import re

from .tare import compiler_for, flags, run

KERNELS, HELPERS = 12, 4


def vectorised(output, source, options, plain):
    """Builds a program, and counts its loops of each width and interleaving."""
    flag = () if plain else flags(*["--fortran"] * (source.suffix == ".f90"))
    remarks = run(compiler_for(source), *flag, *options.split(), "-Rpass=loop-vectorize", source, "-o", output,
                  cwd=output.parent).stderr
    return collections.Counter(re.findall(r"remark: (\w+ loop \(.*\))", remarks))


class C:
    suffix = ".c"
    types = {"single": "float", "double": "double"}

    def element(self, array, index):
        return f"{array}[{index}]"

    def number(self, value, kind):
        return f"{value}{'f' * (kind == 'single')}"

    def assign(self, target, value):
        return [f"{target} = {value};"]

    def loop(self, counter, count, body):
        return [f"for (int {counter} = 0; {counter} < {count}; {counter}++) {{", *body, "}"]

    def choice(self, condition, then, otherwise):
        return [f"if ({condition}) {{", *then, *(["} else {", *otherwise] if otherwise else []), "}"]

    def helper(self, name, kind, body):
        real = self.types[kind]
        return [f"static inline {real} {name}({real} x) {{", f"{real} t = x;", *body, "return t;", "}"]

    def kernel(self, name, kind, body):
        real = self.types[kind]
        return [f"__attribute__((noinline)) {real} {name}(int n, int m, {real} *restrict a, {real} *b, {real} *c) {{",
                f"{real} s = 0, t = 0, x = 0;", *body, "return s;", "}"]

    def program(self, helpers, kernels, calls):
        lines = ["#include <stdio.h>", *helpers, *kernels, "int main(int count, char **words) {"]
        for name, kind in calls:
            real = self.types[kind]
            lines += [f"{{ static {real} a[1100], b[1100], c[1100];",
                      "for (int i = 0; i < 1100; i++) a[i] = b[i] = i * 37 % 101, c[i] = i * 11 % 53;",
                      f"for (int i = 0; i < 1100; i++) a[i] *= ({real})0.0099, b[i] *= ({real})0.007, c[i] *= 0.0187;",
                      f'printf("%a", {name}(1006 + count, 6 + count, a, b, c));',
                      'for (int i = 0; i < 1100; i++) printf(" %a", a[i]);', 'puts(""); }']
        return [*lines, "}"]


class Fortran:
    suffix = ".f90"
    types = {"single": "real(4)", "double": "real(8)"}

    def element(self, array, index):
        return f"{array}({index})"

    def number(self, value, kind):
        return f"{value}{'d0' * (kind == 'double')}"

    def assign(self, target, value):
        return [f"{target} = {value}"]

    def loop(self, counter, count, body):
        return [f"do {counter} = 0, {count} - 1", *body, "end do"]

    def choice(self, condition, then, otherwise):
        return [f"if ({condition}) then", *then, *(["else", *otherwise] if otherwise else []), "end if"]

    def helper(self, name, kind, body):
        real = self.types[kind]
        return [f"{real} function {name}(x) result(t)", f"{real}, value :: x", "t = x", *body, "end function"]

    def kernel(self, name, kind, body):
        real = self.types[kind]
        return [f"{real} function {name}(n, m, a, b, c) result(s)", f"{real} :: a(0:1099), b(0:1099), c(0:1099), t, x",
                "s = 0; t = 0; x = 0", *body, "end function"]

    def program(self, helpers, kernels, calls):
        lines = ["module nests", "contains", *helpers, *kernels, "end module", "program p", "use nests",
                 "integer, volatile :: n = 1007, m = 7"]
        for name, kind in calls:
            lines += ["block", f"{self.types[kind]} :: a(1100), b(1100), c(1100), s", "do i = 1, 1100",
                      "a(i) = mod(i * 37, 101) * 0.0099; b(i) = a(i) * 0.7; c(i) = mod(i * 11, 53) * 0.0187", "end do",
                      f"s = {name}(n, m, a, b, c)", "print '(*(z17))', s, a", "end block"]
        return [*lines, "end program"]


class Nests:
    def __init__(self, random, language):
        self.random, self.language, self.kind, self.helpers = random, language, None, []

    def number(self):
        return self.language.number(self.random.randint(11, 89) / 100, self.kind)

    def value(self, terms, depth=2):
        helpers = [name for name, kind in self.helpers if kind == self.kind]
        if helpers and self.random.random() < 0.2:
            return f"{self.random.choice(helpers)}({self.random.choice(terms)})"
        if not depth or self.random.random() < 0.3:
            return self.random.choice([*terms, *terms, self.number()])
        return f"({self.value(terms, depth - 1)} {self.random.choice('+-**')} {self.value(terms, depth - 1)})"

    def short_loop(self, terms, counter):
        step = self.language.assign("t", f"t * {self.number()} + {self.value(terms, 1)}")
        return self.language.loop(counter, self.random.choice([2, 3, 4, 4, 8]), step)

    def statements(self, terms, targets, depth):
        lines = []
        for _ in range(self.random.randint(1, 2)):
            draw = self.random.random()
            if draw < 0.3 and depth:
                otherwise = self.statements(terms, targets, depth - 1) if self.random.random() < 0.4 else []
                lines += self.language.choice(f"{self.random.choice(terms)} > {self.number()}",
                                              self.statements(terms, targets, depth - 1), otherwise)
                continue
            target = self.random.choice(targets)
            if draw < 0.5:
                lines += self.language.assign("t", self.random.choice(terms)) + self.short_loop(terms, "k")
            value = "t" if draw < 0.5 else self.value(terms)
            lines += self.language.assign(target, f"s + {value}" if target == "s" else value)
        return lines

    def nest(self):
        shape = self.random.choice(["flat", "flat", "rows", "few rows", "columns"])
        index = "i" if shape == "flat" else "i + j"
        a, b, c = (self.language.element(array, index) for array in "abc")
        body = self.language.assign("x", b) + self.statements(["x", b, c], [a, a, "s"], 2)
        if shape == "columns":
            return self.language.loop("i", "n", self.language.loop("j", self.random.choice([2, 4, "m"]), body))
        inner = self.language.loop("i", self.random.choice(["n", "n", "n", 1000, 24]), body)
        return inner if shape == "flat" else self.language.loop("j", "m" if shape == "rows" else 3, inner)

    def program(self):
        helpers, kernels, calls = [], [], []
        for number in range(HELPERS):
            self.kind = ("single", "double")[number % 2]
            body = self.short_loop(["x"], "k")
            if self.random.random() < 0.4:
                body = self.language.choice(f"x > {self.number()}", body, [])
            helpers += self.language.helper(f"helper{number}", self.kind, body)
            self.helpers.append((f"helper{number}", self.kind))
        for number in range(KERNELS):
            self.kind = self.random.choice(["single", "double"])
            calls.append((f"kernel{number}", self.kind))
            kernels += self.language.kernel(*calls[-1], self.nest())
        return "\n".join(self.language.program(helpers, kernels, calls)) + "\n"
