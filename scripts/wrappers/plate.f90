! Steady conduction in a rectangular plate, by finite volumes. It knows nothing of sciagents.
!
! The deck gives the plate, and then the temperatures of some nodes; the rest of the rim is insulated. The program
! writes the heat that leaves through each of those nodes to heat.out, and all temperatures to field.out.
!
!     gfortran -O2 -o inputs/outside/plate scripts/wrappers/plate.f90
!     sciagents run inputs/outside/legacy.toml
program plate
  implicit none
  integer, parameter :: dp = kind(1d0)
  integer :: nx, ny, given, i, j, m, deck, out
  integer, allocatable :: place(:, :)
  real(dp) :: x0, y0, x1, y1, k, source, dx, dy, x, y, old, new, length
  real(dp), allocatable :: t(:, :), load(:, :), r(:, :), p(:, :), q(:, :), wx(:), wy(:)
  logical, allocatable :: free(:, :)

  open (newunit=deck, file='plate.in', status='old')
  read (deck, *)
  read (deck, *) x0, y0, x1, y1, nx, ny
  read (deck, *) k, source
  read (deck, *) given
  allocate (t(0:nx, 0:ny), free(0:nx, 0:ny), wx(0:nx), wy(0:ny), place(2, given))
  allocate (load, r, p, q, mold=t)
  dx = (x1 - x0)/nx
  dy = (y1 - y0)/ny
  wx = dx
  wy = dy
  wx([0, nx]) = dx/2
  wy([0, ny]) = dy/2
  load = source*spread(wx, 2, ny + 1)*spread(wy, 1, nx + 1)
  t = 0
  free = .true.
  do m = 1, given
    read (deck, *) x, y, new
    place(:, m) = nint([(x - x0)/dx, (y - y0)/dy])
    if (any(place(:, m) < 0 .or. place(:, m) > [nx, ny])) error stop 'a node is outside the plate'
    t(place(1, m), place(2, m)) = new
    free(place(1, m), place(2, m)) = .false.
  end do

  ! Conjugate gradients.
  r = merge(load - conducted(t), 0.0_dp, free)
  p = r
  new = sum(r**2)
  old = new
  do while (sum(r**2) > 1d-28*old)
    q = merge(conducted(p), 0.0_dp, free)
    length = new/sum(p*q)
    t = t + length*p
    r = r - length*q
    p = r + sum(r**2)/new*p
    new = sum(r**2)
  end do

  r = load - conducted(t)
  open (newunit=out, file='heat.out')
  write (out, '(a)') ' HEAT LEAVING THE PLATE'
  write (out, '(3d24.15)') (x0 + place(1, m)*dx, y0 + place(2, m)*dy, r(place(1, m), place(2, m)), m=1, given)
  open (newunit=out, file='field.out')
  write (out, '(3d24.15)') ((x0 + i*dx, y0 + j*dy, t(i, j), i=0, nx), j=0, ny)

contains

  ! The heat that each node sends to its neighbours.
  function conducted(u) result(heat)
    real(dp), intent(in) :: u(0:, 0:)
    real(dp) :: heat(0:nx, 0:ny), along(nx, 0:ny), across(0:nx, ny)
    along = k*(u(:nx - 1, :) - u(1:, :))/dx*spread(wy, 1, nx)
    across = k*(u(:, :ny - 1) - u(:, 1:))/dy*spread(wx, 2, ny)
    heat = 0
    heat(:nx - 1, :) = along
    heat(1:, :) = heat(1:, :) - along
    heat(:, :ny - 1) = heat(:, :ny - 1) + across
    heat(:, 1:) = heat(:, 1:) - across
  end function conducted
end program plate
