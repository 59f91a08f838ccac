// What the library holds, how far indexing has come, and adding a folder.
import { $, api, counted } from "./common.js";

const dialog = $("#library"), form = $("form", dialog);
let timer, last = {}, onChange, refusal;

function row(text, remark) {
  const element = Object.assign(document.createElement("li"), { textContent: text });
  if (remark) element.append(Object.assign(document.createElement("span"), { textContent: remark }));
  return element;
}

function show({ files, hours, folders, offline, problems, problem_count, indexing, waiting, error }) {
  const length = hours < 1 ? counted(Math.round(60 * hours), "minute") : counted(Number(hours.toFixed(1)), "hour");
  $(".summary", dialog).textContent = `${counted(files, "file")}, ${length} of video`;
  const remark = (folder) =>
    waiting.includes(folder) ? "being indexed" : offline.includes(folder) && "offline: searchable, but it cannot be played";
  $(".folders", dialog).replaceChildren(...[...new Set([...folders, ...waiting])].map((name) => row(name, remark(name))));
  $("#folder-names").replaceChildren(...folders.map((name) => new Option(name)));
  $("h3", dialog).textContent = problem_count ? `${counted(problem_count, "file")} not fully read` : "";
  $(".problems", dialog).replaceChildren(...problems.map(({ path, state, reason }) => row(path, `${state}: ${reason}`)));
  $("output", form).value = refusal ?? error ?? "";
  $("#show-library").classList.toggle("alert", Boolean(error || offline.length || problem_count));
  const busy = Boolean(indexing || waiting.length), bar = $("#activity progress");
  const doing = indexing ? `${indexing.task}: ${indexing.done} of ${counted(indexing.total, "file")}. You can search meanwhile.` : "Getting ready…";
  const absent = offline.length ? `Offline: ${offline.join(", ")}` : "";
  $("#activity span").textContent = busy ? doing : error ?? absent;
  $("#activity").hidden = !$("#activity span").textContent;
  bar.hidden = !busy;
  indexing ? (bar.value = indexing.fraction) : bar.removeAttribute("value");
}

async function poll() {
  const status = await api("status").catch(() => last);
  if (JSON.stringify(status) !== JSON.stringify(last)) {
    show(status);
    onChange(status, last);
  }
  last = status;
  clearTimeout(timer);
  timer = setTimeout(poll, status.indexing || status.waiting?.length ? 700 : 3000);
}

export function watchLibrary(changed) {
  onChange = changed;
  $("#show-library").onclick = $("#empty button").onclick = () => dialog.showModal();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await api("folders", { path: form.path.value, speech: form.speech.checked });
      [refusal, form.path.value] = [null, ""];
      dialog.close();
      poll();
    } catch (error) {
      $("output", form).value = refusal = error.message;
    }
  };
  poll();
}
