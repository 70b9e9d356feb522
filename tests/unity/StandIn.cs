// A player without Unity: the probe's core, on an engine whose arms have known costs and outputs.
//
//     mono StandIn.exe -staged staged.json MODEL/VARIANT=MICROSECONDS:ADDEND... [-counted] [-layers KIND,...] -benchctlJob DIR [-logFile FILE]
//
// An arm adds its addend to its first input. `crash` and `hang` may stand for the microseconds.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Threading;
using Benchctl.Core;

/// <summary>Time passes only when it is spent, so every figure is exact.</summary>
sealed class CountedClock : IClock
{
    public long NowNs { get; private set; }
    public long TickNs => 1;
    public void Sleep(long ns) => NowNs += Math.Max(0, ns);
}

sealed class StandIn : IEngine
{
    string[] words;
    IClock clock;
    long allocated;
    readonly ProcessMemory memory = new ProcessMemory();

    static void Main(string[] words)
    {
        var engine = new StandIn { words = words, clock = words.Contains("-counted") ? (IClock)new CountedClock() : new MonotonicClock() };
        var path = Job.Argument(words, "-logFile");
        var log = path == null ? Console.Out : new StreamWriter(path) { AutoFlush = true };
        // Unity follows each message with its stack, and a log may lose lines.
        Action<string> write = line => log.Write(words.Contains("-lossy") && line.Contains("\"turn\"") ? "" : line + "\r\nUnityEngine.Debug:Log\n\n");
        var session = new Session(Job.Argument(words, Job.Flag), engine, engine.clock, write);
        while (session.Advance()) { }
    }

    public void Introduce(JsonObject hello)
    {
        var models = new JsonObject();
        foreach (var entry in ((JsonObject)Json.Read(File.ReadAllText(Job.Argument(words, "-staged")))).Get<JsonObject>("models"))
        {
            var staged = (JsonObject)entry.Value;
            var bytes = staged.Find("quantize") == null ? 400 : 100;
            models.Add(entry.Key, new JsonObject { { "source", staged.Find("source") }, { "quantize", staged.Find("quantize") }, { "bytes", bytes } });
        }
        // The number shows the culture that the process has.
        hello.Add("runtime", "stand-in " + 1.5);
        hello.Add("available_bytes", 0);
        hello.Add("machine", new JsonObject
        {
            { "os", "é\n\"" }, { "arch", "any" }, { "cpu", "none" }, { "cores", 2 }, { "cpu_features", new string[0] }, { "memory_bytes", 1L << 33 },
        });
        hello.Add("probe", new JsonObject { { "origin", words.Contains("-editor") ? "editor" : "build" }, { "stand_in", true }, { "models", models } });
    }

    public ILoaded Load(Arm arm)
    {
        var spec = words.FirstOrDefault(word => word.StartsWith(arm.Model + "=", StringComparison.Ordinal));
        if (spec == null) throw new NotSupportedException("nothing is known of " + arm.Model);
        var parts = spec.Substring(arm.Model.Length + 1).Split(':');
        Spend(1000);
        return new Adder { Engine = this, Arm = arm, Cost = parts[0], Addend = float.Parse(parts[1], CultureInfo.InvariantCulture) };
    }

    public long[] Memory() => clock is CountedClock ? new[] { 1000L, 3000 } : memory.Read();

    public long Allocated() => allocated;

    public bool Pace(long frameNs) => false;

    void Spend(long ns)
    {
        if (clock is CountedClock) clock.Sleep(ns);
        else for (var end = clock.NowNs + ns; clock.NowNs < end;) { }
    }

    /// <summary>A tenth of its cost is upload, a fifth is readback, and the rest is four layers that are queued. A drain costs a tenth more.</summary>
    sealed class Adder : ILoaded
    {
        public StandIn Engine;
        public Arm Arm;
        public string Cost;
        public float Addend;
        HostTensor input;
        long doneNs;
        int queued;

        long TenthNs => long.Parse(Cost, CultureInfo.InvariantCulture) * 100;
        public int Layers => 4;
        public bool CanDrain => Arm.Backend == "sentis-gpu-compute";
        public JsonObject Adapter => Arm.Backend == "sentis-cpu" ? null
            : new JsonObject { { "name", "none" }, { "driver", "1" }, { "api", "vulkan" }, { "software", false } };

        public void Feed(Dictionary<string, HostTensor> tensors) => input = tensors[Arm.Feeds.Values.First()];

        public void Upload()
        {
            if (Cost == "crash") Environment.Exit(7);
            if (Cost == "hang") Thread.Sleep(Timeout.Infinite);
            Engine.Spend(TenthNs);
        }

        public void Schedule() => ScheduleSome(Layers);

        public bool ScheduleSome(int layers)
        {
            doneNs = Math.Max(doneNs, Engine.clock.NowNs) + 7 * TenthNs * layers / Layers;
            queued = (queued + layers) % Layers;
            return queued == 0;
        }

        long QueuedNs => Math.Max(0, doneNs - Engine.clock.NowNs);

        public void DrainUpload() => Engine.Spend(TenthNs);
        public void DrainCompute() => Engine.Spend(QueuedNs + TenthNs);
        public void RequestRead() { }
        public bool IsReadReady() => Engine.clock.NowNs >= doneNs;
        public void Dispose() { }

        public void Read()
        {
            Engine.Spend(QueuedNs + 2 * TenthNs);
            Engine.allocated += 96;
        }

        public IList<HostTensor> Outputs() => Arm.Outputs.Select(name => HostTensor.Of(name, input.Shape, input.Floats().Select(value => value + Addend).ToArray())).ToList();

        /// <summary>A star marks a layer that falls back.</summary>
        public IList<PlacedLayer> Placement() => !CanDrain ? null : (Job.Argument(Engine.words, "-layers") ?? "MatMul*,Add,NonZero,Add,Compress,Add,TopK*").Split(',')
            .Select(word => PlacedLayer.Of(word.TrimEnd('*'), 2, true, word.Last() == '*', true)).ToList();
    }
}
