import FerryTestSupport
import Foundation
import Testing

/// Sending a folder that the receiver has already.
@Suite struct NewVersionTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  private func succeed(on device: TestDevice, _ commands: String) async throws -> TestProcess.Outcome {
    let outcome = try await device.script(commands)
    try #require(outcome.status == 0, "\(outcome)")
    return outcome
  }

  private func expectSoundRepository(at folder: String, commits: Int) async throws {
    let check = try await succeed(
      on: bob,
      "cd '\(folder)'; git fsck --strict; git status --porcelain; git rev-list --count HEAD; git gc -q")
    #expect(check.output == "\(commits)\n")
  }

  /// The developer's example in docs/guide/folders.md.
  @Test func aDeveloperKeepsAProjectUpToDateOnAnotherMachine() async throws {
    let service = try await bob.serve()
    let send = "ferry send app --gitignore --update --to bob"
    _ = try await succeed(
      on: alice,
      """
      mkdir -p app/node_modules/x app/src; cd app; echo secret >.env; echo x >node_modules/x/index.js
      echo one >src/main.js; echo old >src/old.js; printf '.env\\nnode_modules\\n' >.gitignore
      git init -q; git add .; git commit -qm one
      """)
    let refusal = try await alice.script(send)
    #expect(refusal.status == 4 && refusal.errors.contains("ferry device alice --allow-update"), "\(refusal)")
    #expect(bob.home.list("Inbox").isEmpty)

    _ = try await succeed(on: bob, "ferry device alice --allow-update")
    _ = try await succeed(on: alice, send)
    #expect(bob.home.list("Inbox/app") == [".git", ".gitignore", "src"])
    let second = try await succeed(
      on: alice,
      "(cd app; echo two >src/main.js; git rm -q src/old.js; git commit -qam two; git gc -q); \(send)")
    #expect(try await differences(between: alice.home["app/.git"], and: bob.home["Inbox/app/.git"]) == "")
    #expect(second.errors.contains("old items to Replaced/app in the inbox of bob"), "\(second)")
    try await expectSoundRepository(at: "Inbox/app", commits: 2)
    #expect(
      try ["main", "old"].map { try bob.home.text("Inbox/Replaced/app/src/\($0).js") } == ["one\n", "old\n"])
    try await service.waitForEvent("notice") { $0["message"]?.contains("Replaced/app") == true }
  }

  /// The rest of that recipe.
  @Test(arguments: ["true", "git gc -q"])
  func aCommitMadeOnlyAtTheReceiverCanBeHadBack(afterwards: String) async throws {
    let service = try await bob.serve()
    let send = "ferry send app --update --to bob"
    _ = try await succeed(on: bob, "ferry device alice --allow-update")
    _ = try await succeed(on: alice, "git init -q app; git -C app commit -qm one --allow-empty; \(send)")
    _ = try await succeed(on: bob, "cd Inbox/app; echo x >x; git add x; git commit -qm mine; \(afterwards)")
    _ = try await succeed(on: alice, "git -C app commit -qm two --allow-empty; \(send)")
    let recovered = try await succeed(
      on: bob,
      """
      cd Inbox; cp -a app app-before; cp -a Replaced/app/. app-before
      commit=$(git -C app-before log --reflog --oneline | grep mine | cut -d ' ' -f 1)
      git -C app-before push -q ../app $commit:refs/heads/before; git -C app show before:x
      """)
    #expect(recovered.output == "x\n" && service.isRunning)
  }

  @Test func aProjectSentTwiceArrivesWholeBesideTheOldWithAHint() async throws {
    let service = try await bob.serve()
    let outcome = try await succeed(
      on: alice,
      """
      git init -q app; cd app; echo same >same
      for n in 1 2; do echo $n >a; git add .; git commit -qm $n; ferry send . --to bob; done
      """)
    #expect(outcome.errors.contains("--update") && outcome.errors.contains("--separate"), "\(outcome)")
    try await service.waitForEvent("received", count: 2)
    #expect(bob.home.list("Inbox") == ["app", "app (1)"])
    try await expectSoundRepository(at: "Inbox/app", commits: 1)
    try await expectSoundRepository(at: "Inbox/app (1)", commits: 2)
  }

  @Test func queuedSendsKeepTheirOptionsBesidePlainOnes() async throws {
    for path in ["u/a", "s/a", "m/a"] {
      try bob.home.write("Inbox/\(path)", "old")
      try alice.home.write(path, "new")
    }
    _ = try await succeed(on: bob, "ferry device alice --allow-update")
    _ = try await succeed(
      on: alice, "for what in 'u --update' 's --separate' m; do ferry send $what --queue --to bob; done")
    let services = [try await alice.serve(), try await bob.serve()]
    try await services[0].waitForEvent("delivered", count: 3)
    #expect(try await bob.files(in: "Inbox") == ["Replaced/u/a", "m/a", "m/a (1)", "s (1)/a", "s/a", "u/a"])
    #expect(try bob.home.text("Inbox/u/a") == "new")
  }

  @Test(arguments: ["p --update --separate", "- --update", "--text hi --separate"])
  func whatCannotBeMeantIsRefused(arguments: String) async throws {
    let outcome = try await alice.script("mkdir p; ferry send \(arguments) --to bob")
    #expect(outcome.status == 2 && outcome.errors.contains("not"), "\(outcome)")
  }
}
