using System;
using System.Collections;
using System.IO;

namespace Benchctl.Core
{
    /// <summary>One job, from its first record to its last. It decides nothing and computes no statistics.</summary>
    public sealed class Session
    {
        public const string Version = "0.2.0";

        readonly Recorder recorder;
        readonly Follower follower;
        readonly IEnumerator frames;

        public Session(string folder, IEngine engine, IClock clock, Action<string> log)
        {
            var job = new Job(folder);
            recorder = new Recorder(job, log);
            follower = new Follower(job, engine, clock, recorder);
            frames = follower.Follow().GetEnumerator();
        }

        /// <summary>Does one frame's work, which is at most one pass. False once the job is over.</summary>
        public bool Advance()
        {
            recorder.Alive();
            try
            {
                if (frames.MoveNext()) return true;
            }
            catch (Exception error)
            {
                // No arm is to blame for a file that cannot be read or written.
                var fatal = error is IOException || error is UnauthorizedAccessException;
                recorder.Emit(new JsonObject { { "is", "failed" }, { "message", error.Message }, { "fatal", fatal } });
            }
            recorder.End();
            follower.Dispose();
            return false;
        }
    }
}
