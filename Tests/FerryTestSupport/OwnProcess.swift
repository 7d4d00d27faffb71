import Foundation

/// Runs `body` on hosts of a new LAN: once for each of `runners`, at the same time, each in a new process
/// that lives wholly on that host. A failed expectation in any of them fails the test.
///
/// The new processes run the calling test again, so this call must be the test function's whole body.
/// A parameterized test passes its argument as `variant`.
package func inOwnProcess(
  hosts: Int = 1, on runners: [Int] = [1], hasIPv4: Bool = true, variant: String = "",
  test: String = #function, file: String = #fileID,
  _ body: (_ lan: LAN, _ here: LabHost) async throws -> Void
) async throws {
  let key: String = "\(file) \(test) \(variant)"
  let marker: String = "the body has run"
  let environment: [String: String] = ProcessInfo.processInfo.environment
  if let name = environment["LAB_LAN"], let number = environment["LAB_HOST"].flatMap(Int.init) {
    guard environment["LAB_TEST"] == key else { return }
    let lan = LAN(joining: name, hosts: hosts)
    try await body(lan, lan[number])
    print(marker)
    return
  }
  let lan = try LAN(hosts: hosts, hasIPv4: hasIPv4)
  let pattern: String = "\\b\(test.prefix { $0 != "(" })\\("
  let processes: [TestProcess] = try runners.map { number in
    try lan[number].start(
      [testExecutable, "--testing-library", "swift-testing", "--filter", pattern],
      options: .init(environment: ["LAB_LAN": lan.name, "LAB_HOST": "\(number)", "LAB_TEST": key]))
  }
  for (number, process) in zip(runners, processes) {
    let outcome: TestProcess.Outcome = try await process.waitForExit(within: patience * 3)
    guard outcome.status == 0, outcome.output.contains(marker) else {
      throw TestFailure("on host \(number): \(outcome)")
    }
  }
  withExtendedLifetime(lan) {}
}

enum OwnProcess {
  static var isCurrent: Bool { ProcessInfo.processInfo.environment["LAB_LAN"] != nil }
}

let testExecutable: String = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().path
