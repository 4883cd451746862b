import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { messageOf, UserError } from '../model/errors.js';

/** Kills the daemons and removes the folder when its input closes, even after a SIGKILL. Each line lists the live PIDs. */
const REAPER = 'while read -r line; do pids=$line; done; [ -z "$pids" ] || { kill -9 $pids; sleep 1; }; rm -rf "$0"';
const LOG_LINES = 5;

export interface Daemon {
  /** Resolves once the process has ended, with the error to raise if that was not meant. */
  ended: Promise<UserError>;
  kill(): Promise<unknown>;
}

/** A folder that only this user can enter, and the processes that run in it. None of them outlives this process. */
export class Sandbox {
  readonly folder: string;
  private readonly reaper: ChildProcess;
  private readonly running = new Map<ChildProcess, Daemon>();

  constructor(parent: string) {
    try {
      this.folder = mkdtempSync(resolve(parent, 'kapply-'));
    } catch (error) {
      throw new UserError(`The ephemeral cluster needs a temporary folder: ${messageOf(error)}`);
    }
    // Detached, as the daemons are: Ctrl-C must reach kapply alone, which still needs them to clean up.
    this.reaper = spawn('/bin/sh', ['-c', REAPER, this.folder], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    // `close` does the same work, so a reaper that is missing or dead is no reason to fail.
    this.reaper.on('error', () => {}).stdin?.on('error', () => {});
  }

  start(program: string, args: string[]): Daemon {
    const name = basename(program);
    const logFile = join(this.folder, `${name}.log`);
    const log = openSync(logFile, 'w');
    // The environment is not inherited: it holds the job's credentials, and ETCD_* or a proxy would change the daemon.
    const child = spawn(program, args, { cwd: this.folder, env: {}, detached: true, stdio: ['ignore', log, log] });
    closeSync(log);
    const ended = new Promise<string>((settle) => {
      child.on('error', (error) => settle(`could not be run: ${error.message}`));
      child.on('exit', (code, signal) => settle(`ended with ${signal ?? `exit code ${code}`}`));
    }).then((how) => {
      this.running.delete(child);
      this.updateReaper();
      return new UserError([`${name} ${how}`, ...lastLines(logFile)].join('\n'));
    });
    const kill = (): Promise<unknown> => {
      child.kill('SIGKILL');
      return ended;
    };
    this.running.set(child, { ended, kill });
    this.updateReaper();
    return { ended, kill };
  }

  async close(): Promise<void> {
    await Promise.all([...this.running.values()].map((daemon) => daemon.kill()));
    await rm(this.folder, { recursive: true, force: true });
    this.reaper.kill('SIGKILL');
  }

  private updateReaper(): void {
    this.reaper.stdin?.write(`${[...this.running.keys()].map((child) => child.pid).join(' ')}\n`);
  }
}

function lastLines(file: string): string[] {
  try {
    return readFileSync(file, 'utf8').split('\n').filter(Boolean).slice(-LOG_LINES);
  } catch {
    return [];
  }
}
