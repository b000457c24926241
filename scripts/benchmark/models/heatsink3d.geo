// A heat sink with twelve thin fins, on a spreader and a die. Millimetres. Edges are 100 / n long.
//     gmsh -setnumber n 52 heatsink3d.geo -save -o heatsink3d.msh
// At this size Gmsh leaves slivers in the fins. `-setnumber smoothed 1` takes HXT, which leaves none.
SetFactory("OpenCASCADE");
DefineConstant[ n = 52, smoothed = 0 ];

Box(1) = {0, 0, 0, 90, 68, 6};
For i In {0:11}
  Box(10 + i) = {0, 0.25 + 6 * i, 6, 90, 1.5, 32};
EndFor
BooleanUnion(2) = { Volume{1}; Delete; }{ Volume{10:21}; Delete; };
Box(3) = {27, 16, -2, 36, 36, 2};
Box(4) = {38, 27, -2.7, 14, 14, 0.7};
BooleanFragments{ Volume{:}; Delete; }{}

Physical Volume("sink") = {2};
Physical Volume("spreader") = {3};
Physical Volume("die") = {4};
Physical Surface("underside") = Surface In BoundingBox{37, 26, -2.8, 53, 42, -2.6};

Mesh.MeshSizeMax = 100 / n;
Mesh.Algorithm3D = smoothed ? 10 : 1;
Mesh.ElementOrder = 2;
Mesh.ScalingFactor = 1e-3;
Mesh.Binary = 1;
Mesh 3;
