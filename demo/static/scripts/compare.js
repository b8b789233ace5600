// The Compare tab: the answers, the view under them, and the history of asked questions.

const MAX_HISTORY_LENGTH = 50;
const historyByPhoto = new Map(); // the keys are examples' numbers and the values of `ownPhoto`
const PHOTO_KEYS = ["example", "upload"];

function getHistory() {
  const key = state.example === UPLOAD_EXAMPLE ? ownPhoto : state.example;
  if (!historyByPhoto.has(key)) historyByPhoto.set(key, []);
  return historyByPhoto.get(key);
}

function askQuestion() {
  const [asked, question] = [getHistory(), state.question.trim()];
  const others = asked.filter((text) => text !== question).slice(0, MAX_HISTORY_LENGTH - 1);
  if (question) asked.splice(0, Infinity, question, ...others);
  updateState({});
}

const unloadedModels = new Set(settings.downloadedModels);

function findUnloadedModel() {
  return state.models.find((name) => unloadedModels.has(name));
}

new Channel("loading", {
  buildRequest: () => (findUnloadedModel() ? { model: findUnloadedModel() } : ""),
  pendingText: "Loading a model. The first time, that needs a download…",
  onResponse({ is_error }) {
    if (is_error) return;
    unloadedModels.delete(findUnloadedModel());
    updateState({});
  },
});

function buildCompareRequest(fields = {}, question = state.question.trim()) {
  const photo = getPhotoFields();
  if (!photo) return "Uploading the photo…";
  if (!question) return "Type a question.";
  const isReady = (name) => settings.servedModels.includes(name) && !unloadedModels.has(name);
  const models = state.models.filter(isReady);
  if (!models.length && findUnloadedModel()) return "The answers follow when the model has loaded.";
  return { ...photo, question, models, ...fields };
}

const answersChannel = new Channel("answers", {
  buildRequest: () => buildCompareRequest(),
  scopeKeys: PHOTO_KEYS,
  pendingText: "Answering…",
});

let presetWording = "";

const detailsChannel = new Channel("details", {
  buildRequest() {
    const { tab, view, preset, second_question } = state;
    if (tab !== "compare") return "";
    if (view === "history") return buildCompareRequest({ view, history: getHistory() }, "-");
    if (view !== "wordings") return buildCompareRequest({ view });
    return buildCompareRequest({ view, ...(preset ? { preset } : { second_question }) });
  },
  scopeKeys: [...PHOTO_KEYS, "view"],
  pendingText: "Working it out…",
  delayFactor: 3, // these take longer than the answers, so they wait for a pause in the typing
  onResponse({ second_question = "" }) {
    presetWording = second_question;
    showSecondWording();
  },
});

// The field shows a preset's wording, which is no part of the state until the visitor edits it.
function showSecondWording() {
  const [field, isCurrent] = [find("#second-question"), detailsChannel.shown === detailsChannel.current];
  const text = state.preset ? (isCurrent ? presetWording : "") : state.second_question;
  if (field.value !== text) field.value = text;
}

subscribers.push(showSecondWording);
find("#second-question").addEventListener("input", ({ target }) => {
  updateState({ preset: "", second_question: target.value }, TYPING_DELAY_MS);
});
dependentChanges.preset = () => ({ second_question: "" });
// An example's second wording belongs to its own question.
dependentChanges.question = () => {
  const ofExample = settings.examples[state.example - 1]?.second_question;
  return ofExample && state.second_question === ofExample ? settings.defaultWording : {};
};

new Channel("blip", {
  buildRequest() {
    if (!find("#add-blip")?.checked) return "";
    const isAsked = getHistory()[0] === state.question.trim();
    return isAsked ? buildCompareRequest({ models: [] }) : "BLIP answers when you press Ask.";
  },
  scopeKeys: [...PHOTO_KEYS, "question"],
  pendingText: "BLIP is working on it…",
});

// On a phone, bring the question and the answers into view together.
function revealAnswers() {
  const cards = find("[data-channel=answers]").getBoundingClientRect();
  const question = find("#ask").getBoundingClientRect();
  const bottom = Math.min(cards.bottom, question.top + 440);
  if (question.top < 0 || bottom > innerHeight) find("#ask").scrollIntoView({ block: "start" });
}

find("#ask").addEventListener("submit", (event) => {
  event.preventDefault();
  if (matchMedia("(pointer: coarse)").matches) find("#question").blur(); // closes the keyboard
  showPhotoError("");
  askQuestion();
  revealAnswers();
});

onClick("[data-example]", ({ dataset: { example, question } }) => {
  const ownQuestion = question ? { ...settings.defaultWording, question, tab: "compare" } : {};
  showPhotoError("");
  updateState({ ...settings.examples[example - 1], ...ownQuestion });
  askQuestion();
  if (question) scrollTo(0, 0);
});
