// The visitor's own photo: choosing, dropping or pasting it, and its upload.

let ownPhoto = null; // {url, path, isDecodable, isReady}; `path` is set once it is uploaded
let restorePreviousPhoto = null; // for a file that turns out not to be an image

// Return the fields of a request that identify the photo, or null while it is not ready.
function getPhotoFields() {
  if (state.example !== UPLOAD_EXAMPLE) return { example: state.example, upload: "" };
  return ownPhoto.isReady ? { example: UPLOAD_EXAMPLE, upload: ownPhoto.path } : null;
}

async function usePhotoFile(file) {
  if (file.size > settings.maxImageBytes) {
    return showPhotoError(`The limit for a photo is ${settings.maxImageBytes / 1e6} MB.`);
  }
  const photo = { url: URL.createObjectURL(file), isDecodable: false, isReady: false };
  const question = isExampleQuestion() ? settings.defaultQuestion : state.question;
  if (getPhotoFields()) restorePreviousPhoto = capturePhotoState(question);
  ownPhoto = photo;
  showPhotoError("");
  updateState({ ...settings.defaultWording, example: UPLOAD_EXAMPLE, question, tab: "compare" });
  const image = Object.assign(new Image(), { src: photo.url });
  const decoded = image.decode().then(() => (photo.isDecodable = true), () => {});
  decoded.then(() => updateState({}));
  try {
    [{ path: photo.path }] = await Promise.all([upload(file), decoded]);
    updateState({});
  } catch {
    if (isCurrentPhoto(photo)) rejectPhoto("The photo could not be uploaded. Try again.");
  }
}

function isCurrentPhoto(photo) {
  return photo === ownPhoto && state.example === UPLOAD_EXAMPLE;
}

function isExampleQuestion() {
  return state.question === settings.examples[state.example - 1]?.question;
}

// Return a function that brings back the photo and, unless the visitor edits it, the question.
function capturePhotoState(replacementQuestion) {
  const [photo, { example, question, preset, second_question }] = [ownPhoto, state];
  return () => {
    ownPhoto = photo;
    const isEdited = state.question !== replacementQuestion;
    updateState(isEdited ? { example } : { example, question, preset, second_question });
  };
}

function showPhotoError(text) {
  showMessage(find("#photo-error"), text, "problem");
}

function rejectPhoto(text) {
  restorePreviousPhoto();
  showPhotoError(text);
}

new Channel("photo", {
  buildRequest() {
    const isPending = state.example === UPLOAD_EXAMPLE && ownPhoto.path && !ownPhoto.isReady;
    return isPending ? { upload: ownPhoto.path, needs_preview: !ownPhoto.isDecodable } : "";
  },
  onResponse({ is_error, preview }) {
    if (is_error) return rejectPhoto(this.target.textContent);
    Object.assign(ownPhoto, { url: preview ?? ownPhoto.url, isDecodable: true, isReady: true });
    updateState({});
  },
});

subscribers.push(() => {
  const image = find("#photo img");
  const isOwn = state.example === UPLOAD_EXAMPLE;
  const thumbnail = find(`#examples button[value="${state.example}"]`);
  const url = isOwn ? ownPhoto.url : thumbnail.dataset.url;
  image.hidden = isOwn && !ownPhoto.isDecodable;
  image.alt = isOwn ? "Your photo" : "The example photo";
  if (image.getAttribute("src") === url) return;
  // Until an image has loaded, a browser would go on showing the previous one.
  const replacement = Object.assign(image.cloneNode(), { src: url });
  replacement.style.backgroundImage = isOwn ? "" : `url(${thumbnail.firstElementChild.src})`;
  image.replaceWith(replacement);
});

find("#photo-file").addEventListener("change", ({ target }) => {
  if (target.files.length) usePhotoFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
onClick("#choose-photo", () => find("#photo-file").click());
document.addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
});
for (const type of ["drop", "paste"]) {
  document.addEventListener(type, (event) => {
    const [file] = (event.dataTransfer ?? event.clipboardData).files;
    if (!file) return;
    event.preventDefault();
    usePhotoFile(file);
  });
}
