import FerryTestSupport
import Testing

/// The folders that Ferry makes are the user's alone, unless the user has arranged otherwise.
struct PrivateFolderTests {
  let host: LabHost
  let user: Scratch

  init() throws {
    host = try LAN(hosts: 1)[1]
    user = try Scratch()
  }

  /// Runs `setUp` in the user's home, starts and stops the service, and returns the modes of `folders`.
  private func modes(of folders: String, after setUp: String = "true", _ options: String = "") async throws
    -> [Substring]
  {
    let process = try host.start([
      "bash", "-ec",
      """
      cd \(user.path); umask 022; chmod 755 .; \(setUp)
      exec env -u XDG_CONFIG_HOME -u XDG_STATE_HOME -u FERRY_HOME HOME="$PWD" '\(ferryExecutable)' run --json \(options)
      """,
    ])
    try await process.waitForEvent("ready")
    try await process.kill(15)
    return try await host.shell("cd \(user.path); stat -c %a \(folders)").split(separator: "\n")
  }

  @Test func aNewHomeIsPrivateUntilTheUserChangesThat() async throws {
    let folders = "Ferry Ferry/Inbox Ferry/Outbox"
    #expect(try await modes(of: folders) == ["700", "700", "700"])
    #expect(try await modes(of: folders, after: "chmod 755 Ferry Ferry/Inbox") == ["755", "755", "700"])
  }

  @Test func foldersThatTheUserMadeKeepTheirModes() async throws {
    #expect(try await modes(of: "Ferry Ferry/Inbox", after: "mkdir -p Ferry/Inbox") == ["755", "755"])
  }

  @Test func theFoldersOfAnotherHomeArePrivate() async throws {
    #expect(try await modes(of: "new/Inbox new/Outbox new/state", "--home new") == ["700", "700", "700"])
  }

  @Test func anInboxInAGroupsFolderIsOpenToThatGroup() async throws {
    let setUp = "mkdir -m 2775 team; umask 002"
    #expect(try await modes(of: "team/Inbox", after: setUp, "--inbox team/Inbox") == ["2770"])
  }

  @Test func anInboxUnderAnAccessListFollowsThatList() async throws {
    // The default list `user::rwx,group::rwx,other::r-x`.
    let list = "02000000" + "01000700ffffffff" + "04000700ffffffff" + "20000500ffffffff"
    let setUp = """
      mkdir team; python3 -c 'import os; os.setxattr("team", "system.posix_acl_default", bytes.fromhex("\(list)"))'
      """
    #expect(try await modes(of: "team/Inbox", after: setUp, "--inbox team/Inbox") == ["775"])
  }
}
