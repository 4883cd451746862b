import type { Event } from './events.js';
import type { Redactor } from './redactor.js';
import type { Diagnosis, FieldChange, ObjectReport } from './report.js';

function cleanDiagnosis(diagnosis: Diagnosis | undefined, redactor: Redactor): Diagnosis | undefined {
  return diagnosis && (redactor.cleanValue(diagnosis) as Diagnosis);
}

function cleanField(change: FieldChange, redactor: Redactor): FieldChange {
  // A list item goes by the value of its key. The keys of a map stay, as they are all that a Secret's diff shows.
  const path = change.path.replace(/=[^\]]*/g, (keyValue) => redactor.clean(keyValue));
  return { ...change, path, before: redactor.cleanValue(change.before), after: redactor.cleanValue(change.after) };
}

function cleanObjects(objects: ObjectReport[], redactor: Redactor): ObjectReport[] {
  return objects.map((object) => ({
    ...object,
    message: redactor.clean(object.message),
    diff: object.diff.map((change) => cleanField(change, redactor)),
    diagnosis: cleanDiagnosis(object.diagnosis, redactor),
  }));
}

/** The event with every known secret blanked out of its free text. Every event passes through here. */
export function redactEvent(event: Event, redactor: Redactor): Event {
  switch (event.type) {
    case 'note':
    case 'warning':
    case 'waiting':
      return { ...event, message: redactor.clean(event.message) };
    case 'settled':
      return { ...event, message: redactor.clean(event.message), diagnosis: cleanDiagnosis(event.diagnosis, redactor) };
    case 'planned':
      return { ...event, plan: { ...event.plan, objects: cleanObjects(event.plan.objects, redactor) } };
    case 'replanned':
      return { ...event, objects: cleanObjects(event.objects, redactor) };
    case 'values':
      return { ...event, values: redactor.cleanValue(event.values) as typeof event.values };
    case 'rolled-back': {
      const { objects, error } = event.rollback;
      return {
        ...event,
        rollback: {
          ...event.rollback,
          objects: cleanObjects(objects, redactor),
          error: error && redactor.clean(error),
        },
      };
    }
    case 'finished':
      return { ...event, error: event.error && { ...event.error, message: redactor.clean(event.error.message) } };
    // The run record was cleaned before it was stored.
    case 'last-run':
    case 'started':
    case 'phase':
    case 'written':
      return event;
  }
}
