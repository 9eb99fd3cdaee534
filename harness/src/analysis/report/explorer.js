"use strict";
// Texts reach the page only through textContent, so no answer is ever read as markup.
const { questions } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

// As in the figures: the paper's conditions have looks of their own, and the others take the rest in turn.
const PAPER = { single: ["#0072b2", 24], sequential: ["#009e73", 4], parallel: ["#e69f00", 3] };
const COLOURS = ["#d55e00", "#cc79a7", "#56b4e9", "#000000", "#882255", "#999933", "#777777"];
const CORNERS = [5, 3, 4, 24];

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function drawing(tag, attributes) {
  const node = document.createElementNS(byId("map").namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  return node;
}

function marker([colour, corners], x, y) {
  const radius = corners === 3 ? 5.5 : 4.5;
  const points = Array.from({ length: corners }, (_, index) => {
    const angle = (2 * Math.PI * (index + 0.5)) / corners;
    return `${x + radius * Math.sin(angle)} ${y + radius * Math.cos(angle)}`;
  });
  return drawing("path", { d: `M${points.join("L")}Z`, fill: colour });
}

function keyed(tag, look, text) {
  const [node, key] = [element(tag, text), drawing("svg", { viewBox: "-6 -6 12 12", class: "key" })];
  key.append(marker(look, 0, 0));
  node.prepend(key);
  return node;
}

function showQuestion() {
  const { id, text, panels } = questions[byId("question").selectedIndex];
  const chosen = byId("panel").value;
  const hasReplicates = panels.some(({ replicate }) => replicate > 1);
  const name = ({ label, model, k, replicate }) => label ?? `${model}, k = ${k}${hasReplicates ? `, replicate ${replicate}` : ""}`;
  byId("panel").parentNode.hidden = panels.length === 1 && panels[0].label === "";
  byId("asked").textContent = text || id;
  byId("panel").replaceChildren(...panels.map((panel) => new Option(name(panel), name(panel), false, name(panel) === chosen)));
  showPanel();
}

function showIdeas(typical, conditions, place) {
  const all = conditions.flatMap(({ answers }) => answers);
  const row = (cells) => {
    const node = element("tr");
    node.append(...cells);
    return node;
  };
  const ideas = typical.map((index) => {
    const [text, , , , number] = all[index];
    const places = conditions.map(({ answers }) => answers.flatMap((answer, at) => (answer[4] === number ? [at] : [])));
    const isOnly = conditions.length > 1 && places.filter((own) => own.length > 0).length === 1;
    return { text, number, places, isOnly };
  });
  const head = conditions.map(({ name }, column) => {
    const found = ideas.filter(({ places }) => places[column].length > 0);
    const cell = element("th", name);
    cell.append(element("small", `${found.length} found, ${found.filter(({ isOnly }) => isOnly).length} only here`));
    return cell;
  });
  ideas.sort((a, b) => b.places.flat().length - a.places.flat().length);
  const rows = ideas.map(({ text, number, places, isOnly }) => {
    const counts = places.map((own) => {
      const cell = element("td", own.length || "", isOnly && own.length > 0 ? "only" : "");
      if (own.length > 0) cell.append(element("small", place(own[0])));
      return cell;
    });
    return row([Object.assign(element("td", `${number}. ${text}`, "text long"), { dir: "auto" }), ...counts]);
  });
  byId("found").hidden = ideas.length === 0;
  byId("found").querySelector("summary").textContent = `Ideas: ${ideas.length} in ${all.length} answers`;
  byId("found").querySelector("table").replaceChildren(row([element("th", "idea", "text"), ...head]), ...rows);
}

function showPanel() {
  const { panels } = questions[byId("question").selectedIndex];
  // A comparison's sets have no rounds.
  const { k = Infinity, explained, conditions, typical = [] } = panels[byId("panel").selectedIndex];
  const all = conditions.flatMap(({ answers }) => answers);
  // One scale for both axes, and never so large that equal answers are blown apart.
  const scale = 1 / Math.max(1, ...all.map(([, x, y]) => Math.max(Math.abs(x) / 150, Math.abs(y) / 100)));
  const place = (index) => `${k < Infinity ? `round ${Math.floor(index / k) + 1}, ` : ""}answer ${(index % k) + 1}`;
  const others = conditions.filter(({ name }) => !Object.hasOwn(PAPER, name)).map(({ name }) => name).sort();
  ["map", "legend", "columns"].forEach((id) => byId(id).replaceChildren());
  byId("picked").textContent = "Point at a mark to read its answer.";
  byId("explained").textContent =
    `Similar answers lie close together. The map shows the first two principal components, which carry ${explained}% ` +
    "of the variance, so answers that touch here can still differ.";
  showIdeas(typical, conditions, place);

  conditions.forEach((condition, column) => {
    const { name, vendi, perspectives, answers } = condition;
    const turn = others.indexOf(name);
    const look = turn < 0 ? PAPER[name] : [COLOURS[turn % COLOURS.length], CORNERS[turn % CORNERS.length]];
    byId("legend").append(keyed("span", look, name));
    byId("columns").append(keyed("h3", look, `${name}: Vendi ${vendi} of ${answers.length}`));
    answers.forEach(([text, x, y, original, idea], index) => {
      if (index % k === 0) {
        const round = element("div", "", "round");
        round.style.gridArea = `${index / k + 2} / ${column + 1}`;
        if (k < Infinity) round.append(element("div", `Round ${index / k + 1}`, "note"));
        byId("columns").append(round);
      }
      const card = element("div", text, original === null ? "answer" : "answer duplicate");
      card.dir = "auto";
      const labels = [perspectives[index % perspectives.length], idea && `idea ${idea}`];
      card.prepend(element("small", labels.filter(Boolean).join(" · ")));
      if (original !== null) card.append(element("small", `≈ ${place(original)}`));
      const mark = marker(look, x * scale, y * scale);
      const pick = () => {
        document.querySelectorAll(".picked").forEach((node) => node.classList.remove("picked"));
        [card, mark].forEach((node) => node.classList.add("picked"));
        byId("picked").textContent = `${name}, ${place(index)}: ${text}`;
      };
      mark.addEventListener("pointerenter", pick);
      card.addEventListener("click", pick);
      byId("columns").lastChild.append(card);
      byId("map").append(mark);
    });
  });
}

if (questions.length > 0) {
  byId("question").append(...questions.map(({ id, text }) => new Option(text ? `${id}: ${text.slice(0, 90)}` : id.slice(0, 90))));
  byId("question").addEventListener("change", showQuestion);
  byId("panel").addEventListener("change", showPanel);
  byId("explorer").hidden = false;
  showQuestion();
}
