// scripts/fuzz meshes this in every format, at both orders and in both dimensions.
Point(1) = {0, 0, 0, 9}; Point(2) = {1, 0, 0, 9}; Point(3) = {0, 1, 0, 9};
Line(1) = {1, 2}; Line(2) = {2, 3}; Line(3) = {3, 1};
Curve Loop(1) = {1:3}; Plane Surface(1) = {1};
Extrude {0, 0, 1} { Surface{1}; Layers{2}; Recombine; }
Physical Curve("edge") = {1}; Physical Surface("base") = {1}; Physical Volume("part") = {1}; Physical Volume(7) = {1};
