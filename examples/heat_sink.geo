// A processor's cooler, in metres: a copper core inside an aluminium sleeve with curved fins.
// heat_sink.py meshes it with second-order hexahedra.

fins = 16; // a multiple of 2
core = 0.014; sleeve = 0.018; tip = 0.044; // radii
height = 0.021; foot = 0.004;
sweep = 0.55; // how far round a fin's tip is from its root, in radians

// Sector k of the sleeve carries a fin if k is even.
n = 2 * fins;
step = 2 * Pi / n;
Point(1) = {0, 0, 0};
For k In {0 : n - 1}
  Point(100 + k) = {core * Cos(k * step), core * Sin(k * step), 0};
  Point(200 + k) = {sleeve * Cos(k * step), sleeve * Sin(k * step), 0};
  Line(300 + k) = {100 + k, 200 + k};
EndFor
For k In {0 : n - 1}
  next = (k + 1) % n;
  Circle(100 + k) = {100 + k, 1, 100 + next};
  Circle(200 + k) = {200 + k, 1, 200 + next};
  Curve Loop(100 + k) = {300 + k, 200 + k, -(300 + next), -(100 + k)};
  Plane Surface(100 + k) = {100 + k};
  aluminium[] += 100 + k;
EndFor

// A fin's two sides are spirals that close in on each other toward the tip.
For k In {0 : n - 1}
  For j In {1 : 6}
    t = j / 6;
    r = sleeve + t * (tip - sleeve);
    angle = (k - k % 2 + 0.5) * step + sweep * t^1.5 + (k % 2 - 0.5) * step * (1 - 0.3 * t) * sleeve / r;
    Point(1000 + 10 * k + j) = {r * Cos(angle), r * Sin(angle), 0};
  EndFor
  Spline(400 + k) = {200 + k, 1001 + 10 * k : 1006 + 10 * k};
EndFor
For k In {0 : n - 1 : 2}
  Line(500 + k) = {1006 + 10 * k, 1016 + 10 * k};
  Curve Loop(200 + k) = {400 + k, 500 + k, -(401 + k), -(200 + k)};
  Plane Surface(200 + k) = {200 + k};
  aluminium[] += 200 + k;
EndFor
Transfinite Curve{:} = 2;
Transfinite Curve{400 : 399 + n} = 4;
Transfinite Surface{aluminium[]};

// The core is a rounded square and four blocks around it.
For k In {0 : 3}
  Point(10 + k) = {0.75 * core * Cos(k * Pi / 2), 0.75 * core * Sin(k * Pi / 2), 0};
  Point(20 + k) = {-0.6 * core * Cos((k + 0.5) * Pi / 2), -0.6 * core * Sin((k + 0.5) * Pi / 2), 0};
  Line(20 + k) = {10 + k, 100 + k * n / 4};
EndFor
For k In {0 : 3}
  next = (k + 1) % 4;
  Circle(10 + k) = {10 + k, 20 + k, 10 + next};
  Curve Loop(10 + k) = {20 + k, 100 + k * n / 4 : 99 + (k + 1) * n / 4, -(20 + next), -(10 + k)};
  Plane Surface(10 + k) = {10 + k};
  Transfinite Surface{10 + k} = {10 + k, 100 + k * n / 4, 100 + next * n / 4, 10 + next};
EndFor
Curve Loop(14) = {10 : 13};
Plane Surface(14) = {14};
Transfinite Surface{14};
Transfinite Curve{10 : 13} = n / 4 + 1;
Transfinite Curve{20 : 23} = 2;
Recombine Surface{:};

Extrude {0, 0, height} { Surface{10 : 14}; Layers{3}; Recombine; }
Extrude {0, 0, -foot} { Surface{10 : 14}; Layers{1}; Recombine; }
copper[] = Volume{:};
Extrude {0, 0, height} { Surface{aluminium[]}; Layers{3}; Recombine; }
metal[] = Volume{:};
air[] = Abs(CombinedBoundary{ Volume{metal[]}; });
chip[] = Surface In BoundingBox{-1, -1, -1.01 * foot, 1, 1, -0.99 * foot};
air[] -= chip[];
metal[] -= copper[];

Physical Volume("copper", 1) = {copper[]};
Physical Volume("aluminium", 2) = {metal[]};
Physical Surface("chip", 1) = {chip[]};
Physical Surface("air", 2) = {air[]};
Mesh.ElementOrder = 2;
