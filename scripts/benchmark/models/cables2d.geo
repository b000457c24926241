// A section through a street: three power cables in a backfilled trench, beside a heating main. Metres.
// Edges are 1 / n long at about 0.7 m from the middle cable, shorter near it and longer far away.
//     gmsh -setnumber n 320 cables2d.geo -save -o cables2d.msh
SetFactory("OpenCASCADE");
DefineConstant[ n = 320 ];
e = 1e-4;

Rectangle(1) = {-3, -3, 0, 6, 2.8};
Rectangle(2) = {-3, -0.2, 0, 6, 0.2};
Point(101) = {-0.5, -1.4, 0}; Point(102) = {0.5, -1.4, 0}; Point(103) = {0.8, -0.2, 0}; Point(104) = {-0.8, -0.2, 0};
Line(101) = {101, 102}; Line(102) = {102, 103}; Line(103) = {103, 104}; Line(104) = {104, 101};
Curve Loop(101) = {101:104};
Plane Surface(3) = {101};
Disk(4) = {1.5, -1.6, 0, 0.16};
BooleanDifference(5) = { Surface{1}; Delete; }{ Surface{3, 4}; };
Recursive Delete { Surface{4}; }
For i In {0:2}
  Disk(10 + i) = {0.25 * (i - 1), -1.1, 0, 0.05};
  Disk(20 + i) = {0.25 * (i - 1), -1.1, 0, 0.02};
EndFor
BooleanDifference(6) = { Surface{3}; Delete; }{ Surface{10:12}; };
For i In {0:2}
  BooleanDifference(30 + i) = { Surface{10 + i}; Delete; }{ Surface{20 + i}; };
EndFor
BooleanFragments{ Surface{:}; Delete; }{}

Physical Surface("soil") = {5};
Physical Surface("paving") = {2};
Physical Surface("backfill") = {6};
Physical Surface("insulation") = {30:32};
Physical Surface("conductors") = {20:22};
Physical Curve("street") = Curve In BoundingBox{-4, -e, -e, 4, e, e};
Physical Curve("groundwater") = Curve In BoundingBox{-4, -3 - e, -e, 4, -3 + e, e};
Physical Curve("main") = Curve In BoundingBox{1.3, -1.8, -e, 1.7, -1.4, e};

// Meshing at twice the size and halving the edges once takes a quarter of the time.
Field[1] = MathEval;
Field[1].F = Sprintf("2 / %g * (0.5 + 0.7 * Sqrt(x^2 + (y + 1.1)^2))", n);
Background Field = 1;
Mesh.MeshSizeExtendFromBoundary = 0;
Mesh.Binary = 1;
Mesh 2;
RefineMesh;
