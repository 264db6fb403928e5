"""Fortran's array statements and OpenMP's constructs have the counts and lines of the source."""


def test_array_statements_are_loops_over_their_elements(lab):
    source = lab.write("a.f90", """subroutine s(a, b, c, n)
        real(8) :: a(n, 3), b(n, 3), c(n)
        a = b + 2
        where (a > 1) b = sqrt(a)
        c(1) = sum(c * c)
        forall (i = 1:n) c(i) = b(i, 1)
        end
        real(8), save :: a(100, 3), b(100, 3), c(100)
        call s(a, b, c, 100)
        if (c(7) < 1) stop 1
        end""")
    assert lab.measure(lab.build(source, "-O2")).loops == {3: (1, 300), 4: (1, 300), 5: (1, 100), 6: (1, 100)}


def test_each_of_flangs_constructs_has_its_line_and_loops(lab):
    source = lab.write("a.f90", """real(8), save :: a(100, 20)
        !$omp parallel
        !$omp do
        do k = 1, 10
            do j = 1, 100; a(j, k) = j; end do
        end do
        !$omp do
        do k = 1, 20
            do j = 1, 30; a(j, k) = a(j, k) * 2; end do
        end do
        !$omp end parallel
        if (a(7, 7) /= 14) stop 1
        end""")
    result = lab.measure(lab.build(source, "-O2", "-fopenmp"), OMP_NUM_THREADS=2)
    assert result.loops == {3: (1, 10), 5: (10, 1000), 7: (1, 20), 9: (20, 600)}
    assert {name: count for name, count in result.calls.items() if "$omp" in name and "barrier" not in name} == \
        {"!$omp parallel @a.f90:2": 2, "!$omp for/do @a.f90:3": 2, "!$omp for/do @a.f90:7": 2}


def test_teams_taskloops_and_lone_tasks(lab):
    source = lab.write("a.c", """int a[1000];
        int main(void) {
            #pragma omp teams distribute parallel for num_teams(2) thread_limit(1)
            for (int i = 0; i < 1000; i++) a[i] = i;
            for (int i = 0; i < 5; i++) {
                #pragma omp task
                a[i]++;
            }
            #pragma omp parallel num_threads(2)
            #pragma omp single
            #pragma omp taskloop num_tasks(4)
            for (int i = 0; i < 300; i++) a[i]++;
        }""")
    result = lab.measure(lab.build(source, "-O2", "-fopenmp"))
    assert result.loops == {3: (1, 1000), 5: (1, 5), 11: (1, 300)} and len(result["loops"]) == 3
    assert (result.calls["!$omp task @a.c:6"], result.calls["!$omp task @a.c:11"]) == (5, 4)
    assert all("@a.c:" in name for name in result.calls if "$omp" in name)
