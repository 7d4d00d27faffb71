import FerryTestSupport
import Foundation
import Nearby
import NearbyGuide
import NearbyResources
import Testing

/// docs/reference/library.md says only what compiles. Its blocks are built with the tests, so this has just to find them.
struct GuideTests {
  /// Each line without its indentation, and between line feeds.
  private func lines(of text: some StringProtocol) -> String {
    "\n" + text.split(separator: "\n").map { $0.drop(while: \.isWhitespace) + "\n" }.joined()
  }

  private func text(_ path: String) throws -> String {
    try String(contentsOfFile: "\(repositoryRoot)/\(path)", encoding: .utf8)
  }

  @Test func everyBlockCompiles() async throws {
    let sources = try ["Tests/Guide/Blocks.swift", "Examples/Hello/main.swift", "Examples/Group/main.swift"]
      .map { lines(of: try text($0)) }
    let parts = try text("docs/reference/library.md").components(separatedBy: "```")
    let blocks = stride(from: 1, to: parts.count, by: 2).map { parts[$0] }
    #expect(blocks.count > 1 && blocks.allSatisfy { $0.hasPrefix("swift\n") })
    for block in blocks.map({ $0.dropFirst("swift\n".count) }) {
      guard block.contains("import PackageDescription") else {
        #expect(sources.contains { $0.contains(lines(of: block)) }, "copy this to Tests/Guide:\n\(block)")
        continue
      }
      let scratch = try Scratch()
      try scratch.write("Package.swift", String(block))
      let outcome = try await TestProcess([
        "swift", "package", "--package-path", scratch.path, "dump-package",
      ]).finish()
      #expect(outcome.status == 0, "\(outcome)")
    }
  }

  @Test func theReceiverLoopSurvivesASuspendedSender() async throws {
    let (nodes, alice, bob) = try await joinInMemory()
    let scratch = try Scratch()
    let film = URL(filePath: try scratch.write("film", randomBytes: 20 << 20))
    let receiver = Task { try await receive(in: bob, into: URL(filePath: scratch["inbox"])) }
    defer { receiver.cancel() }

    // The limit keeps the transfer under way until the sender is suspended.
    let transfer = Transfer()
    let slowly = SendOptions(limit: RateLimit(bytesPerSecond: 10 << 20))
    async let receipt = alice.send(
      .file(at: LocalPath(film)), to: nodes[1].peer, options: slowly, transfer: transfer)
    _ = await transfer.updates.first { $0.hasStarted }
    transfer.pause()
    await nodes[0].suspend()
    try #require(!scratch.exists("inbox/film"))
    try await nodes[0].resume()
    transfer.resume()
    try await waitUntil("the film") { scratch.exists("inbox/film") }
    #expect(try await receipt.isComplete)
    #expect(try await differences(between: film.path, and: scratch["inbox/film"]) == "")

    try await send(URL(filePath: scratch.write("note", "next")), to: nodes[1].peer, in: alice)
    #expect(try scratch.text("inbox/note") == "next")
  }
}
