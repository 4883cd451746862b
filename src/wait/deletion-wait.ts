import { whyNotGone } from '../health/diagnosis/deletion.js';
import { Wait, type WaitResult } from './wait.js';

export class DeletionWait extends Wait {
  vanish(): void {
    this.context.progress.made();
    this.end(() => ({ status: 'done', message: '' }));
  }

  protected update(): void {
    this.say(whyNotGone(this.object));
  }

  protected async explain(): Promise<Omit<WaitResult, 'status'>> {
    const { object } = this;
    const diagnosis = await this.context.diagnoser.diagnose({ object, troubles: [] });
    return { message: whyNotGone(object), diagnosis };
  }
}
