// The unit square, in n by n pairs of triangles that are thinner towards the walls.
DefineConstant[ n = 7 ];
Point(1) = {0, 0, 0}; Point(2) = {1, 0, 0}; Point(3) = {1, 1, 0}; Point(4) = {0, 1, 0};
Line(1) = {1, 2}; Line(2) = {2, 3}; Line(3) = {3, 4}; Line(4) = {4, 1};
Curve Loop(1) = {1:4};
Plane Surface(1) = {1};
Transfinite Curve{1:4} = n + 1 Using Bump 0.04;
Transfinite Surface{1} Alternate;
Physical Surface("air") = {1};
Mesh.Binary = 1;
Mesh 2;
