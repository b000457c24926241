// A power module bolted to a cold plate with two bored channels. Millimetres. Edges are 100 / n long.
//     gmsh -setnumber n 72 coldplate3d.geo -save -o coldplate3d.msh
SetFactory("OpenCASCADE");
DefineConstant[ n = 72 ];
e = 1e-3;

Box(1) = {0, 0, 0, 120, 70, 16};
Box(2) = {10, 8, 16, 100, 54, 4};
For i In {0:1}
  Cylinder(3 + i) = {0, 24 + 22 * i, 8, 120, 0, 0, 4.5};
  Box(10 + i) = {24 + 38 * i, 14, 20, 34, 42, 1.5};
  For j In {0:1}
    Box(20 + 2 * i + j) = {29 + 38 * i, 18 + 20 * j, 21.5, 13, 13, 0.8};
    Box(30 + 2 * i + j) = {46 + 38 * i, 20 + 20 * j, 21.5, 8, 9, 0.8};
    Cylinder(100) = {17 + 86 * i, 14 + 42 * j, 8, 0, 0, 12, 2.5};
    Cylinder(101) = {17 + 86 * i, 14 + 42 * j, 20, 0, 0, 4, 4.5};
    BooleanUnion(40 + 2 * i + j) = { Volume{100}; Delete; }{ Volume{101}; Delete; };
  EndFor
EndFor
BooleanDifference(5) = { Volume{1}; Delete; }{ Volume{3, 4}; Delete; };
BooleanDifference(6) = { Volume{5}; Delete; }{ Volume{40:43}; };
BooleanDifference(7) = { Volume{2}; Delete; }{ Volume{40:43}; };
BooleanFragments{ Volume{:}; Delete; }{}

Physical Volume("plate") = {6};
Physical Volume("base") = {7};
Physical Volume("substrates") = {10, 11};
Physical Volume("switches") = {20:23};
Physical Volume("diodes") = {30:33};
Physical Volume("bolts") = {40:43};
Physical Surface("supply") = Surface In BoundingBox{-e, 19, 3, 120 + e, 29, 13};
Physical Surface("return") = Surface In BoundingBox{-e, 41, 3, 120 + e, 51, 13};

Mesh.MeshSizeMax = 100 / n;
Mesh.MeshSizeFromCurvature = 10;
Mesh.ElementOrder = 2;
Mesh.HighOrderOptimize = 1;
Mesh.ScalingFactor = 1e-3;
Mesh.Binary = 1;
Mesh 3;
