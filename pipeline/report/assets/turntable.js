// The subject in three dimensions, turned by dragging.

const STAGE = { width: 660, height: 560, colour: [17, 22, 28], lamp: unit([-0.35, 0.5, 0.8]) };
const FINE_ZOOM = 2; // at rest, for smooth edges and for print; while it turns, speed matters more
const THIN_BONE_LEVEL = 0.22; // ribs fill only a small part of a cell

function showTurntable(section, scene, { organs, skinLight }) {
  const canvas = section.querySelector("canvas");
  const context = canvas.getContext("2d");
  const [quick, fine] = [1, FINE_ZOOM].map((zoom) => new Raster(zoom * STAGE.width, zoom * STAGE.height));
  const shown = (layer) => section.querySelector(`input[name="${layer}"]`)?.checked;
  const skin = surfaceAt(occupancy(organs, 1, 255), 0.5);
  const parts = [...organParts(scene, organs), ...skinParts(scene, skin, skinLight), ...sourceParts(scene)];

  const centre = AXES.map((axis) => organs.position(axis, (organs.shape[axis] - 1) / 2));
  const reach = pointsOf(skin).reduce((most, point) => Math.max(most, distance(point, centre)), 1);
  const pixelsPerMm = STAGE.height / 2 / reach;
  // The screen's right, up and outward directions in the CT frame. The body starts upright.
  let view = [
    [[0, 1, 0], [1, 0, 0], [0, 0, -1]],
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
  ][scene.longAxis];

  function onScreen(point) {
    const [right, up, out] = view.map((direction) => dot(direction, point) - dot(direction, centre));
    return [STAGE.width / 2 + pixelsPerMm * right, STAGE.height / 2 - pixelsPerMm * up, out];
  }

  function shaded({ points, normals, colours, rim = 0 }, zoom) {
    const vertices = new Float32Array((points.length / 3) * VERTEX);
    const [right, up, out] = view;
    const lamp = AXES.map((axis) => dot(STAGE.lamp, [right[axis], up[axis], out[axis]]));
    const [x, y] = onScreen([0, 0, 0]);
    const along = (direction, vectors, at) =>
      direction[0] * vectors[at] + direction[1] * vectors[at + 1] + direction[2] * vectors[at + 2];
    for (let number = 0, at = 0, to = 0; at < points.length; number++, at += 3, to += VERTEX) {
      const brightness = 0.4 + 0.65 * Math.max(along(lamp, normals, at), 0);
      const colour = colours[number % colours.length];
      vertices[to] = zoom * (x + pixelsPerMm * along(right, points, at));
      vertices[to + 1] = zoom * (y - pixelsPerMm * along(up, points, at));
      vertices[to + 2] = along(out, points, at);
      for (let part = 0; part < 3; part++) vertices[to + 3 + part] = brightness * colour[part];
      vertices[to + 6] = colour[3] + rim * (1 - Math.abs(along(out, normals, at))) ** 2;
    }
    return vertices;
  }

  function draw(raster = fine) {
    const zoom = raster.width / STAGE.width;
    raster.clear(STAGE.colour);
    for (const part of parts) if (shown(part.layer)) raster.draw(shaded(part, zoom), part.triangles, part);
    [canvas.width, canvas.height] = [raster.width, raster.height];
    context.putImageData(raster.image, 0, 0);
    context.scale(zoom, zoom);
    Object.assign(context, { font: "16px Helvetica Neue, Arial, sans-serif", textAlign: "center", fillStyle: "white" });
    for (const bead of shown("beads") ? scene.beads : []) {
      context.beginPath();
      context.arc(...onScreen(bead.centre).slice(0, 2), pixelsPerMm * bead.radius + 1, 0, 2 * Math.PI);
      Object.assign(context, { strokeStyle: scene.colours.beads, lineWidth: 2 }).stroke();
    }
    (shown("sources") ? scene.sources : []).forEach((source, index) => {
      const [x, y] = onScreen(source.centre);
      context.fillText(index + 1, x, y - pixelsPerMm * source.radius - 7);
    });
    drawCompass(context, view, pixelsPerMm);
  }

  let frame, rest;
  function turn(sideways, downward) {
    view = turned(turned(view, 0, sideways), 1, -downward);
    cancelAnimationFrame(frame);
    clearTimeout(rest);
    frame = requestAnimationFrame(() => {
      draw(quick);
      rest = setTimeout(draw, 250);
    });
  }

  let grip;
  canvas.onpointerdown = (event) => {
    grip = event;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    turn((event.clientX - grip.clientX) / 120, (event.clientY - grip.clientY) / 120);
    grip = event;
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] }[event.key];
    if (!step) return;
    event.preventDefault();
    turn(...step);
  };
  section.onchange = () => draw();
  view = turned(turned(view, 0, -0.5), 1, -0.25);
  draw();
}

// The view after the subject's near side has moved by an angle towards the screen's right (0) or top (1).
function turned(view, towards, angle) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const mix = (own, outward) => AXES.map((axis) => own * view[towards][axis] + outward * view[2][axis]);
  return view.with(towards, mix(cos, sin)).with(2, mix(-sin, cos));
}

// Soft organs are one part, so that they hide each other. The first organ fills the rest and has no surface.
function organParts(scene, labels) {
  const [bones, soft] = [[], []];
  scene.organs.slice(1).forEach(({ name, colour }, index) => {
    if (name === "fat") return; // it would hide the rest
    const isBone = name === "bone";
    const surface = surfaceAt(occupancy(labels, index + 2, index + 2), isBone ? THIN_BONE_LEVEL : 0.5);
    const colours = Array(surface.points.length / 3).fill([...rgb(colour), isBone ? 1 : 0.65]);
    (isBone ? bones : soft).push({ ...surface, colours });
  });
  return [
    { ...joined(bones), layer: "skeleton", solid: true },
    { ...joined(soft), layer: "organs", rim: 0.3 },
  ];
}

function joined(surfaces) {
  const all = (list) => surfaces.flatMap((surface) => surface[list]);
  let before = 0;
  const triangles = surfaces.flatMap((surface) => {
    const renumbered = surface.triangles.map((point) => point + before);
    before += surface.colours.length;
    return renumbered;
  });
  return { points: all("points"), normals: all("normals"), colours: all("colours"), triangles };
}

function skinParts(scene, skin, skinLight) {
  const levels = pointsOf(skin).map((point) => Math.round(skinLight.sample(point)));
  const lit = levels.map((level) => [...scene.lightPalette[level], 0.7 * Math.min(level / 160, 1)]);
  return [
    { ...skin, layer: "skin", colours: [[200, 215, 230, 0.08]], rim: 0.55, onTop: true },
    { ...skin, layer: "light on the skin", colours: lit, onTop: true },
  ];
}

function sourceParts(scene) {
  const colours = [[...rgb(scene.colours.sources), 1]];
  return scene.sources.map((source) => ({ ...ellipsoid(source), layer: "sources", colours, onTop: true }));
}

// Which way left, posterior and superior point, and a scale bar.
function drawCompass(context, [right, up], pixelsPerMm) {
  const [x, y] = [60, STAGE.height - 60];
  context.beginPath();
  for (const axis of AXES) {
    context.moveTo(x, y);
    context.lineTo(x + 30 * right[axis], y - 30 * up[axis]);
    context.fillText("LPS"[axis], x + 42 * right[axis], y - 42 * up[axis] + 4);
  }
  const [end, length] = [STAGE.width - 30, 5 * pixelsPerMm];
  context.moveTo(end - length, y + 36);
  context.lineTo(end, y + 36);
  context.fillText("5 mm", end - length / 2, y + 28);
  Object.assign(context, { strokeStyle: "white", lineWidth: 1.5 }).stroke();
}

function pointsOf({ points }) {
  return Array.from({ length: points.length / 3 }, (_, number) => points.slice(3 * number, 3 * number + 3));
}

function distance(one, other) {
  return Math.hypot(...AXES.map((axis) => one[axis] - other[axis]));
}
