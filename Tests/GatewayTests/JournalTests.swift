import FerryTestSupport
import Testing

/// A stream that goes to systemd's journal gets no link and no received text. Any other stream gets both.
struct JournalTests {
  private static let words = "open sesame"
  let desk: TestDevice

  init() async throws { desk = try await TestDevice("desk", on: LAN()[1]) }

  /// As systemd does, it names the stream in the environment. `nil` names one that has since been redirected.
  private func start(_ arguments: String, journalOn descriptor: Int?, redirection: String = "") throws
    -> TestProcess
  {
    let path = descriptor.map { "/proc/$$/fd/\($0)" } ?? "/dev/null"
    return try desk.host.start([
      "bash", "-c",
      "JOURNAL_STREAM=$(stat -Lc %d:%i \(path)) exec \(desk.shellCommand) \(arguments) \(redirection)",
    ])
  }

  private func link() async throws -> String {
    try await eventually("a link") {
      try await desk.run(["status"]).output.firstMatch(of: /http:\S+/).map { String($0.output) }
    }
  }

  /// Sends a text to a receiver that then ends, and returns the link's token.
  private func sendText() async throws -> Substring {
    let client = Client(host: desk.lan[2], base: try await link())
    let id = try await client("POST", "/uploads", body: json(["text": Self.words])).json["id"] ?? ""
    #expect(try await client("PUT", "/uploads/\(id)/0", body: Array(Self.words.utf8)).status == 200)
    return client.base.suffix(26)
  }

  @Test(arguments: ["", "--verbose", "--json", "--json --verbose"])
  func theJournalGetsNeither(mode: String) async throws {
    let process = try start("receive --web --once --accept all \(mode)", journalOn: 1, redirection: "2>&1")
    let token = try await sendText()
    let log = try await process.waitForExit().output
    #expect(log.contains(":23780/(not logged)") && log.lowercased().contains("received"), "\(log)")
    #expect(!log.contains(token) && !log.contains("sesame") && !log.contains("█"), "\(log)")
  }

  @Test(arguments: [2, nil]) func aPipeGetsBoth(journal: Int?) async throws {
    let process = try start("receive --web --once --accept all --json", journalOn: journal)
    let token = try await sendText()
    let events = try await process.waitForExit().events
    #expect(events.first { $0.name == "ready" }?["web"]?.hasSuffix(token) == true)
    #expect(events.first { $0.name == "received" }?["text"] == Self.words)
  }

  @Test func aScriptInAUnitReadsTheLinkWhileItsErrorsAreLogged() async throws {
    let share = try start("share \(desk.home.write("a", "a"))", journalOn: 2)
    let link = try await link()
    try await share.waitForText("Serving share")
    let outcome = try await share.kill(15)
    #expect(outcome.output == link + "\n")
    #expect(!outcome.errors.contains(link.suffix(26)) && !outcome.errors.contains("█"), "\(outcome)")
  }

  /// A desktop opens such a stream for each program that it starts, and does not name it in the environment.
  @Test func aStreamIsAlsoKnownByItsOtherEnd() async throws {
    let service = try await desk.serve(["run", "--web"])
    let journal = """
      import socket, subprocess, sys
      server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
      server.bind(sys.argv[1])
      server.listen()
      client.connect(sys.argv[1])
      subprocess.run(sys.argv[2], shell=True, stdout=client, stderr=client)
      client.close()
      print(server.accept()[0].makefile().read())
      """
    let token = try await link().suffix(26)
    for (folder, isJournal) in [("systemd/journal", true), ("other", false)] {
      let path = try desk.home.makeFolder(folder) + "/stdout"
      let command = "\(desk.shellCommand) page; \(desk.shellCommand) status"
      let log = try await desk.host.run(["python3", "-c", journal, path, command]).output
      #expect(log.contains("Serving web") && log.contains(token) != isJournal, "\(log)")
    }
    withExtendedLifetime(service) {}
  }
}
