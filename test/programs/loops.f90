! Each loop states its entries and iterations.
module grid
  implicit none
contains
  subroutine flux(a, b, n)
    integer :: n, i
    real :: a(n), b(:)
    do i = 1, n ! loop 3 300
      a(i) = 0
    end do
    do while (a(1) < 3) ! loop 3 9
      a(1) = a(1) + 1
    end do
    do ! loop 3 15
      if (a(2) > 3) exit
      a(2) = a(2) + 1
    end do
    do i = 1, n ! loop 3 6
      if (a(i) > 3) exit
    end do
    do i = 1, size(b) ! loop 3 300
      b(i) = b(i) + 1
    end do
    a = a + b ! loop 3 300
    b(1) = sum(a)*0
  end subroutine
end module

program loops
  use grid
  implicit none
  real :: a(100), b(100)
  integer :: step
  b = 1
  do step = 1, 3 ! loop 1 3
    call flux(a, b, 100)
  end do
  print *, sum(a)
end program
